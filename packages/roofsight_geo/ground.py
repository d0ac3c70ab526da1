"""The ground under a building, as a plane: terrain models have holes just there."""

from typing import Any

import numpy as np

from roofsight_geo.crs import Floats
from roofsight_geo.patches import Patch, within

_MOST_POINTS = 2500


def plane_from_terrain(patch: Patch | None, outline: Any) -> Floats | None:
    """The rise for each metre east and north, and the level at the building's centre."""
    x, y, z = _known_points(patch)
    if len(z) < 3:
        return None
    # The ground under the footprint or, where that is missing, the nearest on any side.
    west, south, east, north = outline.bounds
    gap = np.maximum(np.maximum(west - x, x - east), 0) ** 2 + 1
    gap += np.maximum(np.maximum(south - y, y - north), 0) ** 2
    return _fit(_terms(x, y, z), 1 / (gap * np.sqrt(gap)))


def plane_from_surface(patch: Patch | None, outline: Any) -> Floats | None:
    """With no terrain model, the ground is the low, even sheet under the things around."""
    x, y, z = _known_points(patch)
    around = ~within(outline, x, y)
    x, y, z = x[around], y[around], z[around]
    if len(z) < 10:
        return None
    terms = _terms(x, y, z)
    plane = _fit(terms, np.ones(len(z)))
    # Sink the plane below roofs and trees, then let it settle on what lies close to it.
    for share in (0.5, 0.3, 0.15, 0.1, 0.1):
        above, rank = z - plane @ terms[:3], int(share * (len(z) - 1))
        plane = _fit(terms, (above <= np.partition(above, rank)[rank]).astype(float))
    nearness = 1 / (1 + (x * x + y * y) / (outline.area + 100))
    for reach in (1.5, 1.0, 0.6):
        if np.count_nonzero(close := np.abs(z - plane @ terms[:3]) < reach) >= 3:
            plane = _fit(terms, close * nearness)
    return plane


def _known_points(patch: Patch | None) -> tuple[Floats, Floats, Floats]:
    if patch is None:
        return np.empty(0), np.empty(0), np.empty(0)
    heights = patch.heights.ravel()
    known = np.flatnonzero(~np.isnan(heights))
    known = known[:: len(known) // _MOST_POINTS + 1]
    x, y = patch.places().reshape(2, -1)
    return x[known], y[known], heights[known].astype(float)


def _terms(x: Floats, y: Floats, z: Floats) -> Floats:
    """All that a fit needs, so that each new weighing of the points costs one product."""
    return np.array([x, y, np.ones(len(z)), z, x * x, x * y, y * y, x * z, y * z])


def _fit(terms: Floats, weights: Floats) -> Floats:
    sums = terms @ weights
    x, y, _, z, xx, xy, yy, xz, yz = (sums / sums[2]).tolist()
    # The small ridge keeps one strip of street from tilting the plane across the building.
    xx, xy, yy, xz, yz = xx - x * x + 0.5, xy - x * y, yy - y * y + 0.5, xz - x * z, yz - y * z
    east, north = ((each / (xx * yy - xy * xy)) for each in (xz * yy - yz * xy, yz * xx - xz * xy))
    return np.array([east, north, z - east * x - north * y])
