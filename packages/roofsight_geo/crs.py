"""Coordinate systems: parse them, and move points between them and the ground."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS, Transformer
from pyproj.exceptions import CRSError, ProjError

from roofsight_core.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

LONLAT = "EPSG:4326"
_EQUATOR_RADIUS_M = 6378137.0
_ECCENTRICITY_SQUARED = 6.69437999014e-3


def parse_crs(text: str) -> CRS:
    try:
        return CRS.from_user_input(text)
    except CRSError as error:
        raise InputError(
            f"'{text}' is not a coordinate system. Give --assume-crs a code such as EPSG:32620."
        ) from error


def crs_beside(file: Path) -> CRS | None:
    """From the .prj that comes with a world file or a CSV."""
    if not (sidecar := file.with_suffix(".prj")).is_file():
        return None
    try:
        return CRS.from_user_input(sidecar.read_text("utf-8-sig", "replace"))
    except CRSError:
        return None  # It counts as having none, and the user is asked for it.


@lru_cache(maxsize=256)
def _transformer(source: Any, target: Any) -> Transformer:
    return Transformer.from_crs(source, target, always_xy=True)


@lru_cache(maxsize=256)
def is_earthbound(crs: Any) -> bool:
    """False for a site grid, which nothing ties to longitude and latitude."""
    try:
        _transformer(crs, LONLAT)
    except ProjError:
        return False
    return True


@lru_cache(maxsize=256)
def is_in_degrees(crs: Any) -> bool:
    return bool(CRS.from_user_input(crs).is_geographic)


def reproject(points: Floats, source: Any, target: Any) -> Floats:
    """Move points, shaped (..., 2), between systems. Impossible points become NaN."""
    flat = points.reshape(-1, 2)
    # pyproj takes a one-point array for a scalar, so that case goes in as one.
    x, y = flat[0] if len(flat) == 1 else flat.T
    moved = np.column_stack(_transformer(source, target).transform(x, y))
    moved[~np.isfinite(moved).all(axis=1)] = np.nan
    return moved.reshape(points.shape)


def moved(shapes: Any, source: Any, target: Any) -> Any:
    """Shapes in another system."""
    if source == target:
        return shapes
    shapes = shapely.transform(shapes, lambda points: reproject(points, source, target))
    return in_one_piece(shapes)[()] if is_in_degrees(target) else shapes


def in_one_piece(shapes: NDArray[Any]) -> NDArray[Any]:
    """Shapes in degrees, of which those astride the antimeridian run on past 180."""
    bounds, shapes = shapely.bounds(shapes), np.array(shapes, object)
    astride = bounds[..., 2] - bounds[..., 0] > 180
    shapes[astride] = shapely.transform(shapes[astride], lambda points: unwrap(points, 180.0))
    return shapes


def metres_per_degree(latitude: Floats) -> Floats:
    """The length of one degree east and one degree north, shaped (..., 2)."""
    angle = np.radians(latitude)
    flattening = 1 - _ECCENTRICITY_SQUARED * np.sin(angle) ** 2
    east = _EQUATOR_RADIUS_M * np.cos(angle) / np.sqrt(flattening)
    north = _EQUATOR_RADIUS_M * (1 - _ECCENTRICITY_SQUARED) / flattening**1.5
    return np.asarray(np.radians(np.stack([east, north], axis=-1)))


def unwrap(lonlat: Floats, around: Floats | float) -> Floats:
    """Restate longitudes within half a turn of ``around``, across the antimeridian if need be."""
    result = lonlat.copy()
    result[..., 0] -= 360 * np.round((result[..., 0] - around) / 360)
    return result


def offsets_in_metres(lonlat: Floats, origin: Floats) -> Floats:
    """How far east and north of ``origin`` nearby points lie."""
    return (unwrap(lonlat, origin[..., 0]) - origin) * metres_per_degree(origin[..., 1])
