"""``init`` and ``add``."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from roofsight._options import Numbers, Rasters, parse_bands, parse_shift
from roofsight_core.documents import parse_record
from roofsight_core.errors import InputError
from roofsight_core.files import StrPath
from roofsight_geo.layers import LayerSource, read_layer
from roofsight_geo.mosaic import as_list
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
    image: Rasters,
    target: str | Sequence[str] = (),
    id_column: str | None = None,
    task: str = "classify",
    preset: str = "fast",
    set: Mapping[str, Any] | Sequence[str] = (),
    survey: str = "main",
    track_rasters: bool = False,
    assume_crs: str | None = None,
    shift: Numbers | None = None,
    bands: Numbers | None = None,
    white_level: float | None = None,
) -> Intake:
    """Make a project from imagery and labelled footprints.

    ``set`` holds any keys of params.yaml, as a mapping of dotted keys or as "KEY=VALUE" texts.
    """
    layer = read_layer(labels, assume_crs)
    given = dict(set) if isinstance(set, Mapping) else dict(map(parse_setting, set))
    targets = [target] if isinstance(target, str) else list(target)
    if not targets and "labels.targets" not in given:
        taken = (layer.frame.geometry.name, id_column)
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
    first = _survey(image, assume_crs, shift, bands, white_level)
    return create_project(Path(project), layer, survey, first, settings | given, track_rasters)


def add(
    project: StrPath = ".",
    *,
    labels: LayerSource,
    survey: str | None = None,
    image: Rasters = (),
    track_rasters: bool = False,
    assume_crs: str | None = None,
    shift: Numbers | None = None,
    bands: Numbers | None = None,
    white_level: float | None = None,
) -> Intake:
    """Add a batch of annotations to a survey. A new survey needs its ``image``."""
    opened, layer = open_project(project), read_layer(labels, assume_crs)
    if not as_list(image) and (shift or bands or white_level or track_rasters):
        raise InputError(
            "--shift, --bands, --white-level and --track-rasters describe a new survey's --image. "
            "An existing survey's settings are in surveys.yaml."
        )
    given = _survey(image, assume_crs, shift, bands, white_level) if as_list(image) else None
    with opened.changing():
        intake, tracked = take_batch(opened, layer, survey, given, track_rasters)
        track(opened.root, tracked)
    return intake


def _survey(
    image: Rasters,
    assume_crs: str | None,
    shift: Numbers | None,
    bands: Numbers | None,
    white_level: float | None,
) -> Survey:
    options = {
        "image": as_list(image),
        "assume_crs": assume_crs,
        "shift": parse_shift(shift),
        "bands": parse_bands(bands),
        "white_level": white_level,
    }
    return parse_record(Survey, options, "An option")
