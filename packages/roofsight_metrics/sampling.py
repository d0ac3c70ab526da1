"""Choose buildings to label: those that would teach most, or a random sample."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roofsight_geo.crs import Floats, Ints

_CANDIDATES_EACH, _LEAST_CANDIDATES, _MOST_CANDIDATES = 4, 60, 2000
_LEAST_IN_ZONE = 2


def doubt_of(chances: list[Floats], unfamiliar: NDArray[np.bool_]) -> Floats:
    """From 0 to 1, by the closest call among the targets. A strange roof is in doubt anyhow."""
    ranked = [np.sort(each, axis=1) for each in chances]
    closest = np.max([1 - (each[:, -1] - each[:, -2]) for each in ranked], axis=0)
    return np.asarray(np.maximum(closest, 0.5 * unfamiliar))


def candidates(doubt: Floats | None, total: int, count: int, seed: int) -> Ints:
    """Few enough rows to look at closely: the most doubtful, or without a model any."""
    shuffled = np.random.default_rng(seed).permutation(total)
    if doubt is None:
        return shuffled[: max(_MOST_CANDIDATES, 2 * count)]
    wanted = max(_CANDIDATES_EACH * count, _LEAST_CANDIDATES)
    return shuffled[np.argsort(-doubt[shuffled], kind="stable")[:wanted]]


def diverse(features: NDArray[Any], doubt: Floats | None, count: int, seed: int) -> Ints:
    """One row from each of ``count`` groups of like roofs: its most doubtful, or most typical."""
    from sklearn.cluster import KMeans  # Only here, since a random draw need not wait for it.
    from sklearn.decomposition import PCA

    if count >= len(features):
        return np.arange(len(features)) if doubt is None else np.argsort(-doubt, kind="stable")
    with warnings.catch_warnings(action="ignore"):  # Roofs may be alike to the last bit.
        points = PCA(min(32, *features.shape), random_state=seed).fit_transform(features)
        weights = None if doubt is None else doubt + 1e-6
        groups = KMeans(count, random_state=seed).fit(points, sample_weight=weights)
    distance = np.linalg.norm(points - groups.cluster_centers_[groups.labels_], axis=1)
    order = np.argsort(distance if doubt is None else -doubt, kind="stable")
    is_first = np.zeros(len(order), bool)
    is_first[np.unique(groups.labels_[order], return_index=True)[1]] = True
    return np.concatenate([order[is_first], order[~is_first]])[:count]


def at_random(zone: Ints, count: int, seed: int) -> tuple[Ints, Floats]:
    """Rows drawn within each zone, and each one's chance. The order is random too.

    Zones get two rows each, so that each has an interval, and the rest by their size.
    """
    sizes = np.bincount(zone)
    drawn = np.minimum(sizes, _LEAST_IN_ZONE)
    share = (sizes - drawn) * min(max(count - drawn.sum(), 0) / max((sizes - drawn).sum(), 1), 1)
    whole = np.floor(share + 1e-9).astype(int)
    whole[np.argsort(whole - share, kind="stable")[: round(share.sum()) - whole.sum()]] += 1
    drawn += whole
    random = np.random.default_rng(seed)
    order = np.lexsort((random.random(len(zone)), zone))
    place = np.arange(len(zone)) - np.repeat(sizes.cumsum() - sizes, sizes)
    rows = random.permutation(order[place < drawn[zone[order]]])
    return rows, (drawn / sizes.clip(1))[zone[rows]]
