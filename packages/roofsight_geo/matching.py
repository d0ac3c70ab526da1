"""Tell which footprints of two layers are the same building, by their overlap."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from roofsight_geo.crs import Ints

SAME_BUILDING_IOU = 0.3
DUPLICATE_IOU = 0.8
_RIVAL_SHARE = 0.6
_MOSTLY_INSIDE = 0.5


@dataclass(frozen=True)
class Matches:
    partner: Ints
    """For each new footprint, the known one that it is, or -1."""
    ambiguous: NDArray[np.bool_]
    """It lies on known footprints, but is not clearly one of them: a split, a merge or a tie."""


def only(shapes: NDArray[Any], chosen: Any) -> NDArray[Any]:
    """The shapes in their places, with None for those not chosen."""
    return np.where(chosen, shapes, np.array(None))


def overlaps(left: NDArray[Any], right: NDArray[Any]) -> Any:
    """Every overlapping pair, with its IoU and the share of each side that the other covers."""
    i, j = shapely.STRtree(right).query(left, predicate="intersects")
    common = shapely.area(shapely.intersection(left[i], right[j]))
    left_area, right_area = shapely.area(left)[i], shapely.area(right)[j]
    pairs = {
        "left": i,
        "right": j,
        "iou": common / (left_area + right_area - common),
        "of_left": common / left_area,
        "of_right": common / right_area,
    }
    return pd.DataFrame(pairs)[common > 0]


def match_footprints(new: NDArray[Any], known: NDArray[Any]) -> Matches:
    """Match by mutual best overlap, where neither side has a close second choice."""
    pairs = overlaps(new, known).sort_values("iou", ascending=False, kind="stable")
    clear = pairs.iou >= SAME_BUILDING_IOU
    for side in ("left", "right"):
        runner_up = pairs.groupby(side).iou.shift(-1).fillna(0)
        unrivalled = runner_up < _RIVAL_SHARE * pairs.iou
        # An outline that was copied is the same building, whatever else lies on it.
        copied = (pairs.iou > 0.99) & (runner_up <= 0.99)
        clear &= ~pairs[side].duplicated() & (unrivalled | copied)
    partner = np.full(len(new), -1)
    partner[pairs.left[clear]] = pairs.right[clear]
    return Matches(partner, np.isin(np.arange(len(new)), _close(pairs)) & (partner < 0))


def same_ground(left: NDArray[Any], right: NDArray[Any]) -> NDArray[np.bool_]:
    """Which footprints are, or are part of, or hold, one of the others."""
    return np.isin(np.arange(len(left)), _close(overlaps(left, right)))


def _close(pairs: Any) -> Any:
    inside = np.maximum(pairs.of_left, pairs.of_right) > _MOSTLY_INSIDE
    return pairs.left[(pairs.iou >= SAME_BUILDING_IOU) | inside]


def first_copies(polygons: NDArray[Any]) -> Ints:
    """For each footprint, the first row with nearly the same outline: itself, if it is no copy."""
    # Exact copies go first: thousands of them would make millions of pairs.
    bounds, first = shapely.bounds(polygons), np.arange(len(polygons))
    alike = pd.DataFrame(bounds).dropna()
    alike = alike.index[alike.duplicated(keep=False)].to_numpy()
    codes, _ = pd.factorize(shapely.to_wkb(polygons[alike]))
    first[alike] = alike[np.unique(codes, return_index=True)[1]][codes]
    polygons = only(polygons, first == np.arange(len(first)))
    i, j = shapely.STRtree(polygons).query(polygons)
    i, j = i[j < i], j[j < i]
    # Boxes that differ much rule out most neighbours before the costly intersection.
    extent = np.tile(bounds[i, 2:] - bounds[i, :2], 2)
    near = (np.abs(bounds[i] - bounds[j]) <= 0.3 * extent).all(axis=1)
    i, j = i[near], j[near]
    common = shapely.area(shapely.intersection(polygons[i], polygons[j]))
    same = common >= DUPLICATE_IOU * (
        shapely.area(polygons[i]) + shapely.area(polygons[j]) - common
    )
    np.minimum.at(first, i[same], j[same])
    while (first != first[first]).any():
        first = first[first]
    return first
