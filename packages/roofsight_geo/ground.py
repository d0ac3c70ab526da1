"""The ground under a building, as a plane: terrain models have holes just there."""

from typing import Any

import numpy as np
import shapely

from roofsight_geo.crs import Floats
from roofsight_geo.patches import Patch

_MOST_POINTS = 2500


def plane_from_terrain(patch: Patch | None, outline: Any) -> Floats | None:
    """The rise for each metre east and north, and the level at the building's centre."""
    points = _known_points(patch)
    if len(points) < 3:
        return None
    # The ground under the footprint or, where that is missing, the nearest on any side.
    west, south, east, north = outline.bounds
    gap = np.maximum(np.maximum((west, south) - points[:, :2], points[:, :2] - (east, north)), 0)
    return _fit(points, 1 / (1 + (gap**2).sum(axis=1)) ** 1.5)


def plane_from_surface(patch: Patch | None, outline: Any) -> Floats | None:
    """With no terrain model, the ground is the low, even sheet under the things around."""
    points = _known_points(patch)
    points = points[~shapely.contains_xy(outline, points[:, 0], points[:, 1])]
    if len(points) < 10:
        return None
    plane = _fit(points, np.ones(len(points)))
    design = np.column_stack([points[:, :2], np.ones(len(points))])
    # Sink the plane below roofs and trees, then let it settle on what lies close to it.
    for share in (50, 30, 15, 10, 10):
        above = points[:, 2] - design @ plane
        plane = _fit(points, above <= np.percentile(above, share))
    nearness = 1 / (1 + (points[:, :2] ** 2).sum(axis=1) / (outline.area + 100))
    for reach in (1.5, 1.0, 0.6):
        if (close := np.abs(points[:, 2] - design @ plane) < reach).sum() >= 3:
            plane = _fit(points, close * nearness)
    return plane


def _known_points(patch: Patch | None) -> Floats:
    if patch is None:
        return np.empty((0, 3))
    known = np.flatnonzero(~np.isnan(patch.heights))
    known = known[:: len(known) // _MOST_POINTS + 1]
    return np.column_stack(
        [patch.places().reshape(2, -1)[:, known].T, patch.heights.ravel()[known]]
    )


def _fit(points: Floats, weights: Any) -> Floats:
    weights = weights / weights.sum()
    middle = weights @ points
    x, z = points[:, :2] - middle[:2], points[:, 2] - middle[2]
    # The small ridge keeps one strip of street from tilting the plane across the building.
    rise = np.linalg.solve((x.T * weights) @ x + 0.5 * np.eye(2), (x.T * weights) @ z)
    return np.append(rise, middle[2] - rise @ middle[:2])
