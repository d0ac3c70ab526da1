"""The options that name rasters, which every function takes alike."""

from collections.abc import Mapping, Sequence
from typing import TypedDict, TypeVar

from roofsight_core.documents import parse_record
from roofsight_core.errors import InputError
from roofsight_core.files import StrPath
from roofsight_geo.rasters import RasterOptions

Paths = StrPath | Sequence[StrPath] | None
Options = TypeVar("Options", bound=RasterOptions)


class RasterArguments(TypedDict, total=False):
    image: Paths
    dsm: Paths
    dtm: Paths
    ndsm: Paths
    points: Paths
    cube: Paths
    assume_crs: str | None
    shift: str | Sequence[float] | None
    """Metres east and north to move the footprints."""
    bands: str | Sequence[int] | None
    white_level: float | None
    height_units: str | None


def parse_rasters(
    kind: type[Options], arguments: Mapping[str, object], required: bool = True
) -> Options:
    given = {key: value for key, value in arguments.items() if value is not None}
    options = parse_record(kind, given, "A raster option")
    if required:
        require_rasters(options)
    return options


def require_rasters(options: RasterOptions) -> None:
    if not options.sources:
        raise InputError(
            "No rasters were given. Name them with --image, --dsm, --ndsm, --points or --cube."
        )
