"""``init`` and ``add``."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Unpack

from roofsight._options import RasterArguments, parse_rasters, require_rasters
from roofsight_core.errors import InputError
from roofsight_core.files import StrPath, as_list
from roofsight_geo.labels import clean_text
from roofsight_geo.layers import Layer, LayerSource, read_labels, read_layer
from roofsight_geo.libraries import BLOCK_M, SPECTRUM, is_library, lay_out_library
from roofsight_pipelines.creation import create_project
from roofsight_pipelines.intake import Delivery, Intake, plain_name, take_delivery
from roofsight_pipelines.project import open_project
from roofsight_pipelines.surveys import Survey
from roofsight_pipelines.template import parse_setting


def init(
    project: StrPath = ".",
    *,
    labels: LayerSource | None = None,
    footprints: LayerSource | None = None,
    target: str | Sequence[str] = (),
    classes: str | Sequence[str] | Mapping[str, Sequence[str]] = (),
    id_column: str | None = None,
    task: str = "classify",
    preset: str = "fast",
    set: Mapping[str, Any] | Sequence[str] = (),
    survey: str = "main",
    labelled_area: LayerSource | None = None,
    track_rasters: bool = False,
    **rasters: Unpack[RasterArguments],
) -> Intake:
    """Make a project from rasters and labelled footprints.

    Labels that are points, or a table with ids, take their outlines from ``footprints``.
    With no labels yet, give ``footprints`` and ``classes``: names, "a,b" or "TARGET=a,b" texts,
    or a mapping by target.
    ``set`` holds any keys of params.yaml, as a mapping of dotted keys or as "KEY=VALUE" texts.
    For a segmenter, ``labelled_area`` is the ground on which every building is drawn.
    """
    given = dict(set) if isinstance(set, Mapping) else dict(map(parse_setting, set))
    targets = as_list(target)
    offered = _classes(classes, targets)
    settings: dict[str, Any] = {"task": task, "preset": preset, "labels.id_column": id_column}
    settings |= {"labels.classes": offered} if offered else {}
    settings |= {"split.block_m": BLOCK_M} if is_library(labels) else {}
    with _delivered(labels, labelled_area, footprints, rasters, [id_column, *targets]) as (
        delivery,
        first,
    ):
        require_rasters(first)
        targets = targets or list(offered)
        if "labels.targets" not in given:
            given["labels.targets"] = _targets(delivery.labels, targets, offered, task, id_column)
        is_tracked = track_rasters or is_library(labels)
        return create_project(Path(project), delivery, survey, first, settings | given, is_tracked)


def _targets(
    layer: Layer | None,
    targets: list[str],
    offered: dict[str, list[str]],
    task: str,
    id_column: str | None,
) -> list[str]:
    if not layer and (task == "segment" or not offered or offered.keys() != {*targets}):
        raise InputError(
            "Give --labels. To classify with no labels yet, give --footprints and each target's "
            "--classes, such as --target material --classes metal,concrete."
        )
    if layer and not targets and task != "segment":
        taken = (layer.frame.geometry.name, id_column, "fid", SPECTRUM)
        targets = [str(name) for name in layer.frame.columns if name not in taken]
        if len(targets) != 1:
            choices = ", ".join(targets) or "it has none"
            raise InputError(f"Name the column of {layer.name} to learn with --target: {choices}.")
    return targets


def add(
    project: StrPath = ".",
    *,
    labels: LayerSource | None = None,
    footprints: LayerSource | None = None,
    survey: str | None = None,
    holdout: bool = False,
    labelled_area: LayerSource | None = None,
    track_rasters: bool = False,
    **rasters: Unpack[RasterArguments],
) -> Intake:
    """Add a batch of annotations to a survey. A new survey needs its rasters.

    With ``footprints`` alone, the survey waits for ``review`` to choose its first labels.

    The labels of a ``holdout`` survey never train, and it is scored as a slice of its own.
    """
    opened, stated = open_project(project), {**rasters, "holdout": holdout}
    if is_library(labels):  # It is a survey by itself.
        track_rasters, survey = True, survey or plain_name(Path(str(labels)).stem, "library")
    names = [opened.params.labels.id_column, *opened.params.labels.targets]
    with _delivered(labels, labelled_area, footprints, stated, names) as (delivery, given):
        if not given.sources and (
            track_rasters or given.model_dump(exclude_defaults=True, exclude={"assume_crs"})
        ):
            raise InputError(
                "These options describe a new survey, so give its rasters too. "
                "An existing survey's settings are in surveys.yaml."
            )
        with opened.changing():
            new = given if given.sources else None
            return take_delivery(opened, delivery, survey, new, track_rasters)


@contextmanager
def _delivered(
    labels: LayerSource | None,
    area: LayerSource | None,
    footprints: LayerSource | None,
    rasters: Mapping[str, object],
    names: list[str | None],
) -> Iterator[tuple[Delivery, Survey]]:
    given = parse_rasters(Survey, rasters, required=False)
    if labels is None and (footprints is None or area is not None):
        raise InputError("Give --labels, or --footprints for `roofsight review` to choose from.")
    if not is_library(labels):
        read = partial(read_layer, assume_crs=given.assume_crs, keep_key=True)
        own = None if labels is None else read_labels(labels, given.assume_crs, names)
        yield (
            Delivery(own, *(each if each is None else read(each) for each in (area, footprints))),
            given,
        )
        return
    if given.sources or footprints is not None:
        raise InputError("A spectral library holds its own spectra. Leave out the other inputs.")
    with TemporaryDirectory() as folder:
        layer = lay_out_library(Path(str(labels)).expanduser(), cube := Path(folder, "library.tif"))
        yield Delivery(layer), given.model_copy(update={"cube": [str(cube)]})


def _classes(
    given: str | Sequence[str] | Mapping[str, Sequence[str]], targets: list[str]
) -> dict[str, list[str]]:
    named: dict[str, list[str]] = {}
    if isinstance(given, Mapping):
        named = {target: list(names) for target, names in given.items()}
    else:
        for text in [given] if isinstance(given, str) else given:
            target, _, names = text.rpartition("=")
            if not target and len(targets) > 1:
                raise InputError("With several targets, say whose classes: --classes TARGET=a,b.")
            named.setdefault(target.strip() or [*targets, "material"][0], []).extend(
                names.split(",")
            )
    cleaned = {t: list(dict.fromkeys(filter(None, map(clean_text, n)))) for t, n in named.items()}
    for target in (target for target, names in cleaned.items() if len(names) < 2):
        raise InputError(f"'{target}' needs two classes or more, such as --classes metal,concrete.")
    return cleaned
