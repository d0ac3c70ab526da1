"""Coordinate systems: parse them, and move points between them and the ground."""

from functools import lru_cache
from typing import Any

import numpy as np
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
