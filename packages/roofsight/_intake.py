"""``init`` and ``add``."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from roofsight._options import RasterArguments, parse_rasters
from roofsight_core.errors import InputError
from roofsight_core.files import StrPath
from roofsight_geo.layers import LayerSource, read_layer
from roofsight_pipelines.creation import create_project
from roofsight_pipelines.intake import Intake, take_batch
from roofsight_pipelines.project import open_project
from roofsight_pipelines.surveys import Survey
from roofsight_pipelines.template import parse_setting
from roofsight_pipelines.versioning import track


def init(
    project: StrPath = ".",
    *,
    labels: LayerSource,
    target: str | Sequence[str] = (),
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

    ``set`` holds any keys of params.yaml, as a mapping of dotted keys or as "KEY=VALUE" texts.
    For a segmenter, ``labelled_area`` is the ground on which every building is drawn.
    """
    first = parse_rasters(Survey, rasters)
    layer = read_layer(labels, first.assume_crs, keep_key=True)
    given = dict(set) if isinstance(set, Mapping) else dict(map(parse_setting, set))
    targets = [target] if isinstance(target, str) else list(target)
    if not targets and "labels.targets" not in given and task != "segment":
        taken = (layer.frame.geometry.name, id_column, "fid")
        targets = [str(name) for name in layer.frame.columns if name not in taken]
        if len(targets) != 1:
            choices = ", ".join(targets) or "it has none"
            raise InputError(f"Name the column of {layer.name} to learn with --target: {choices}.")
    settings = {
        "task": task,
        "preset": preset,
        "labels.targets": targets,
        "labels.id_column": id_column,
    }
    area = None if labelled_area is None else read_layer(labelled_area, first.assume_crs)
    return create_project(
        Path(project), layer, survey, first, settings | given, track_rasters, area
    )


def add(
    project: StrPath = ".",
    *,
    labels: LayerSource,
    survey: str | None = None,
    holdout: bool = False,
    labelled_area: LayerSource | None = None,
    track_rasters: bool = False,
    **rasters: Unpack[RasterArguments],
) -> Intake:
    """Add a batch of annotations to a survey. A new survey needs its rasters.

    The labels of a ``holdout`` survey never train, and it is scored as a slice of its own.
    """
    given = parse_rasters(Survey, {**rasters, "holdout": holdout}, required=False)
    opened, layer = open_project(project), read_layer(labels, given.assume_crs, keep_key=True)
    if not given.sources and (
        track_rasters or given.model_dump(exclude_defaults=True, exclude={"assume_crs"})
    ):
        raise InputError(
            "These options describe a new survey, so give its rasters too. "
            "An existing survey's settings are in surveys.yaml."
        )
    area = None if labelled_area is None else read_layer(labelled_area, given.assume_crs)
    with opened.changing():
        intake, tracked = take_batch(
            opened, layer, survey, given if given.sources else None, track_rasters, area
        )
        track(opened.root, tracked)
    return intake
