"""What rasters and layers say at each building."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree

from roofsight_core.errors import InputError
from roofsight_core.files import StrPath
from roofsight_geo.crs import Floats, Ints, moved, reproject
from roofsight_geo.mosaic import Mosaic, open_mosaic
from roofsight_geo.resampling import require_placed, sample
from roofsight_geo.sites import Sites
from roofsight_geo.sources import HEIGHT_SUFFIXES
from roofsight_risk.buildings import Buildings

Paths = StrPath | Sequence[StrPath]
_MOST_CORNERS = 8
_INSIDE = 0.9


@dataclass(frozen=True)
class Probes:
    """Points on the buildings: first the middle of each, and then some of their corners."""

    points: Floats
    building: Ints
    count: int

    def highest(self, values: Floats) -> Floats:
        result = np.full(self.count, np.nan)
        np.fmax.at(result, self.building, values)
        return result


def place_probes(sites: Sites, beyond_m: float = 0) -> Probes:
    """The corners are drawn a little in, or lie ``beyond_m`` outside the walls."""
    corners, row = shapely.get_coordinates(sites.shapes, return_index=True)
    total = np.bincount(row, minlength=len(sites))
    rank = np.arange(len(row)) - (np.cumsum(total) - total)[row]
    step = np.ceil((total - 1) / _MOST_CORNERS).clip(1).astype(int)[row]
    kept = (rank % step == 0) & (rank < total[row] - 1)
    corners, row = corners[kept], row[kept]
    reach: Floats | float = _INSIDE
    if beyond_m:
        metres = reproject(corners, sites.crs, sites.local_crs) - sites.metres[row]
        reach = 1 + beyond_m / np.linalg.norm(metres, axis=1, keepdims=True).clip(0.1)
    corners = sites.points[row] + (corners - sites.points[row]) * reach
    rows = np.concatenate([np.arange(len(sites)), row])
    return Probes(np.concatenate([sites.points, corners]), rows, len(sites))


def open_field(sources: Paths, assume_crs: str | None) -> Mosaic:
    """Rasters of one quantity."""
    mosaic = open_mosaic(sources, assume_crs, (1,), suffixes=HEIGHT_SUFFIXES)
    require_placed(mosaic)
    for raster, name in zip(mosaic.rasters, mosaic.names, strict=True):
        if raster.band_count - bool(raster.mask) > 1:
            raise InputError(
                f"{name} has {raster.band_count} bands. Give a raster of values with one band, "
                "not a coloured picture of it or a stack of scenarios."
            )
    return mosaic


def read_field(
    mosaic: Mosaic, buildings: Buildings, points: Floats
) -> tuple[Floats, NDArray[np.int32]]:
    """The values at points, and the raster that holds each. It must reach some building."""
    values, holder = sample(mosaic, points, buildings.sites.crs)
    if (holder < 0).all():
        raise InputError(
            f"{mosaic.names[0]} covers no building of {buildings.name}. "
            "Check that both show the same place, and their CRS."
        )
    return values, holder


def distance_to(layer: Buildings, sites: Sites, farthest_m: float) -> Floats:
    """Metres from each building to the nearest feature, up to ``farthest_m``."""
    shapes = moved(shapely.get_parts(layer.sites.shapes), layer.frame.crs, sites.local_crs)
    shapes = shapes[np.isfinite(shapely.bounds(shapes)).all(axis=1)]
    rows = np.flatnonzero(sites.placed)
    points = sites.metres[rows]
    # Lines are near enough to their own vertices, once those are dense, for a far quicker search.
    near = shapely.clip_by_rect(
        shapely.make_valid(shapes),
        *points.min(axis=0) - farthest_m,
        *points.max(axis=0) + farthest_m,
    )
    vertices = shapely.get_coordinates(shapely.segmentize(near, farthest_m / 50))
    distance = np.full(len(sites), np.nan)
    distance[rows] = farthest_m
    if len(vertices):
        tree = KDTree(vertices, balanced_tree=False, compact_nodes=False)
        distance[rows] = tree.query(points, distance_upper_bound=farthest_m)[0].clip(max=farthest_m)
    if len(areas := near[shapely.area(near) > 0]):
        distance[rows[shapely.STRtree(shapely.points(points)).query(areas, "intersects")[1]]] = 0
    return distance
