"""Give blocks of ground to the training, validation and test sides."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from roofsight_geo.crs import Floats, Ints
from roofsight_geo.grid import block_names

TRAIN, VALIDATION, TEST = SIDES = ("train", "validation", "test")
RANDOM, HOLDOUT = "random", "holdout"
"""Slices that are scored beside the test side: a stratified sample, and held-out surveys."""

_BLOCK_SIZES_M = (1000, 500, 250, 150, 100, 75, 50, 30, 20)
_ENOUGH_BLOCKS = 40
# What it costs when a side lacks a class, beside imbalance that costs about 1 at its worst.
_ABSENCE = np.array([20.0, 1.0, 3.0])


def choose_block_size(lonlat: Floats) -> int:
    """The largest blocks of which there are enough to balance the sides."""
    for size in _BLOCK_SIZES_M:
        counts = np.unique(block_names(lonlat, size), return_counts=True)[1]
        # One crowded block beside many sparse ones counts as few.
        if counts.sum() ** 2 / (counts**2).sum() >= min(_ENOUGH_BLOCKS, len(lonlat) / 3):
            break
    return size


def assign_blocks(counts: NDArray[Any], fixed: NDArray[Any], shares: Floats, seed: int) -> Ints:
    """The side of each new block, such that every class comes near the wanted shares.

    ``counts`` is (new blocks, classes); ``fixed`` is (sides, classes), for labels already placed.
    """
    open_sides = np.flatnonzero(shares > 0)
    fixed, shares, absence = fixed[open_sides], shares[open_sides, None], _ABSENCE[open_sides, None]
    shares = shares / shares.sum()
    totals = np.maximum(fixed.sum(axis=0) + counts.sum(axis=0), 1)
    random = np.random.default_rng(seed)

    def costs(held: NDArray[Any]) -> NDArray[Any]:
        gap = (held / totals - shares) ** 2 / shares
        return np.asarray((gap + absence * (held == 0)).sum(axis=1))

    def attempt() -> tuple[float, Ints]:
        # A random start keeps crowded blocks from gathering on one side.
        side = random.choice(len(open_sides), len(counts), p=shares[:, 0])
        held = fixed.astype(float)
        np.add.at(held, side, counts)
        for _ in range(8):
            before = costs(held).sum()
            for block in random.permutation(len(counts)):
                held[side[block]] -= counts[block]
                side[block] = np.argmin(costs(held + counts[block]) - costs(held))
                held[side[block]] += counts[block]
            if before - costs(held).sum() < 1e-3:
                break
        return float(costs(held).sum()), side

    attempts = (attempt() for _ in range(int(np.clip(2000 // max(len(counts), 1), 1, 30))))
    return np.asarray(open_sides[min(attempts, key=lambda result: result[0])[1]])
