"""Whether a survey saw the ground on which it lists no building."""

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree

from roofsight_core.errors import InputError
from roofsight_geo.crs import Floats, reproject
from roofsight_risk.buildings import Buildings
from roofsight_risk.zones import linked

_NEAR_M = 80
_NEIGHBOURS = 12
_LARGEST_PATCH = 5


def within(area: Buildings, others: Buildings, rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which of those rows lie in the polygons that outline a survey."""
    if np.isnan(area.sites.area_m2).all():
        raise InputError(f"{area.name} holds no polygons. Give the outline of the ground surveyed.")
    chosen = np.flatnonzero(rows & others.sites.placed)
    points = reproject(others.sites.points[chosen], others.sites.crs, area.frame.crs)
    _, inside = shapely.STRtree(shapely.points(points)).query(area.sites.shapes, "intersects")
    return np.isin(np.arange(len(rows)), chosen[inside])


def surrounded(survey: Buildings, others: Buildings, rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which of those rows, which the survey lacks, stand among buildings that it did judge.

    A larger patch of them may as well be a cloud or a gap between flights.
    """
    seen = np.zeros(len(rows), bool)
    chosen = np.flatnonzero(rows & others.sites.placed)
    if not len(chosen):
        return seen
    plane, listed = others.sites.local_crs, survey.sites.placed
    points = others.sites.metres[chosen]
    theirs = reproject(survey.sites.points[listed], survey.sites.crs, plane)
    unjudged = np.append(survey.unseen[listed], True)
    _, index = _tree(theirs).query(points, _NEIGHBOURS, distance_upper_bound=_NEAR_M)
    offsets = np.vstack([theirs, [0, 0]])[index] - points[:, None]
    bearings = np.where(unjudged[index], np.nan, np.arctan2(offsets[..., 1], offsets[..., 0]))
    bearings.sort(axis=1)
    bearings = np.where(np.isnan(bearings), bearings[:, :1] + 2 * np.pi, bearings)
    widest = np.diff(bearings, append=bearings[:, :1] + 2 * np.pi).max(axis=1)
    enclosed = (widest < np.radians(182)) & ~unjudged[index[:, 0]]

    placed = np.flatnonzero(others.sites.placed)
    _, index = _tree(others.sites.metres[placed]).query(points, 5, distance_upper_bound=_NEAR_M)
    position = np.full(len(rows) + 1, -1)
    position[chosen] = np.arange(len(chosen))
    fellow = position[np.append(placed, -1)[index]]
    patch = linked(np.nonzero(fellow >= 0)[0], fellow[fellow >= 0], len(chosen))
    small, open_sided = np.bincount(patch) <= _LARGEST_PATCH, np.bincount(patch, ~enclosed) > 0
    seen[chosen] = (small & ~open_sided)[patch]
    return seen


def _tree(points: Floats) -> KDTree:
    return KDTree(points, balanced_tree=False, compact_nodes=False)
