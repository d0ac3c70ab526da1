"""The ground on which every building is drawn, so that what is not drawn there is no building."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

WIDEST_GAP_M = 80
_MARGIN_M = 2


def around(outlines: NDArray[Any], widest_gap_m: float = WIDEST_GAP_M) -> Any:
    """In metres: the outlines, and the ground between those that are near each other."""
    reach = widest_gap_m / 2
    grown = shapely.union_all(shapely.buffer(shapely.convex_hull(outlines), reach, quad_segs=3))
    closed = grown.simplify(0.5).buffer(_MARGIN_M - reach, quad_segs=3)
    return closed.union(with_margin(outlines))


def with_margin(outlines: NDArray[Any], metres: float = 0.5) -> Any:
    return shapely.union_all(shapely.buffer(outlines, metres, quad_segs=1))


def shared_out(area: Any, outlines: NDArray[Any]) -> NDArray[Any]:
    """Each building's share of the area: the part that is nearer to it than to any other.

    No share holds a part of another building, which would pass for background without that one.
    """
    points = shapely.get_coordinates(shapely.point_on_surface(outlines))
    places, owner = np.unique(points.round(2), axis=0, return_index=True)
    shares = np.full(len(outlines), shapely.Polygon(), object)
    if len(places) == 1:
        shares[owner] = area
        return shares
    diagram = shapely.voronoi_polygons(shapely.multipoints(places), extend_to=area, ordered=True)
    shares[owner] = _clipped(shapely.get_parts(diagram), area.difference(with_margin(outlines, 0)))
    return np.asarray(shapely.union(shares, outlines))


def _clipped(cells: NDArray[Any], area: Any) -> NDArray[Any]:
    """Halving the area as the cells are halved keeps the work near linear in their number."""
    if len(cells) <= 16:
        return np.asarray(shapely.buffer(shapely.intersection(cells, area), 0))
    bounds, result = shapely.bounds(cells), cells.copy()
    middles = bounds[:, :2] + bounds[:, 2:]
    for half in np.array_split(np.argsort(middles[:, middles.std(axis=0).argmax()]), 2):
        part = area.intersection(shapely.box(*shapely.total_bounds(cells[half])))
        result[half] = _clipped(cells[half], part.buffer(0))
    return result
