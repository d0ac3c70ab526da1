"""Clean polygons from traced pixels: simplified, perhaps squared, and never overlapping."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from roofsight_core.threads import slices

_TOLERANCE_PX = 1.2
_LEAST_COURTYARD_PX = 100
_GAP_M = 0.02
_STILL_ITSELF = 0.8
_AT_ONCE = 5000


def simplified(polygons: NDArray[Any], pixel_m: float, square: bool) -> NDArray[Any]:
    """By Douglas-Peucker, which keeps each valid. Pinholes are filled, and crumbs dropped."""
    polygons = _largest_parts(polygons)
    for index in np.flatnonzero(shapely.get_num_interior_rings(polygons)):
        polygon, least = polygons[index], _LEAST_COURTYARD_PX * pixel_m**2
        holes = [ring for ring in polygon.interiors if shapely.Polygon(ring).area >= least]
        polygons[index] = shapely.Polygon(polygon.exterior, holes)
    polygons = shapely.simplify(polygons, _TOLERANCE_PX * pixel_m, preserve_topology=True)
    if square:
        polygons[:] = [_squared(polygon, 3 * pixel_m) for polygon in polygons]
    return _largest_parts(shapely.make_valid(polygons, method="structure"))


def without_overlaps(polygons: NDArray[Any]) -> NDArray[Any]:
    """In metres. Where two meet, the smaller keeps its shape and the larger gives way.

    The hair's gap between them keeps them apart in any other system too. One may end up empty.
    """
    rank = np.argsort(np.argsort(shapely.area(polygons), kind="stable"))
    own, other = shapely.STRtree(polygons).query(polygons, "dwithin", _GAP_M / 2)
    own, other = own[rank[other] < rank[own]], other[rank[other] < rank[own]]
    order = np.lexsort((other, own))
    own, other, result = own[order], other[order], polygons.copy()
    turn = np.arange(len(own)) - own.searchsorted(own)
    for number in range(turn.max(initial=-1) + 1):
        pairs = np.flatnonzero(turn == number)
        for rows in slices(len(pairs), _AT_ONCE):
            now = pairs[rows]
            rival = shapely.buffer(polygons[other[now]], _GAP_M, join_style="mitre", mitre_limit=2)
            result[own[now]] = shapely.difference(result[own[now]], rival)
    return _largest_parts(result)


def _largest_parts(shapes: NDArray[Any]) -> NDArray[Any]:
    several = np.flatnonzero(shapely.get_type_id(shapes) != shapely.GeometryType.POLYGON)
    parts, index = shapely.get_parts(shapes[several], return_index=True)
    order, result = np.argsort(shapely.area(parts), kind="stable"), shapes.copy()
    result[several[index[order]]] = parts[order]
    return result


def _squared(polygon: Any, least_wall: float) -> Any:
    """Every wall along or across the main direction, unless that makes it another building."""
    steps = np.diff(np.array(polygon.exterior.coords) @ (1, 1j))
    # Directions are alike every quarter turn, so they are averaged at four times their angle.
    direction = np.exp(1j * np.angle(np.sum(steps**4 / np.abs(steps).clip(1e-9) ** 2)) / 4)
    origin = complex(*polygon.centroid.coords[0])
    rings = []
    for ring in (polygon.exterior, *polygon.interiors):
        corners = _right_angled((np.array(ring.coords) @ (1, 1j) - origin) / direction, least_wall)
        rings.append((corners * direction + origin).view(float).reshape(-1, 2))
    squared = shapely.Polygon(rings[0], rings[1:])
    if not squared.is_valid:
        return polygon
    is_alike = squared.intersection(polygon).area >= _STILL_ITSELF * squared.union(polygon).area
    return squared if is_alike else polygon


def _right_angled(ring: NDArray[Any], least_wall: float) -> NDArray[Any]:
    steps, middles = np.diff(ring), (ring[1:] + ring[:-1]) / 2
    lengths, is_level = np.abs(steps), np.abs(steps.real) >= np.abs(steps.imag)
    while True:
        turns = is_level != np.roll(is_level, 1)
        if turns.sum() < 4:
            x, y = np.sort(ring.real)[[0, -1, -1, 0]], np.sort(ring.imag)[[0, 0, -1, -1]]
            return np.asarray(x + 1j * y)
        wall = turns.cumsum() % turns.sum()
        total = np.bincount(wall, lengths)
        if total.min() >= least_wall or len(total) == 4:
            break
        is_level[wall == total.argmin()] ^= True  # A short jog joins the walls on both sides.
    place = np.bincount(wall, lengths * np.where(is_level, middles.imag, middles.real)) / total
    level, after = np.bincount(wall, is_level) > 0, np.roll(place, -1)
    return np.asarray(np.where(level, after + 1j * place, place + 1j * after))
