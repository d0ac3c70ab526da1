"""Judge a segmenter's output on the validation tiles, to choose how buildings are separated."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from roofsight_geo.instances import FIRST_CLASS, Separation, find_interiors, grow, means_by_number
from roofsight_models.segment.network import SegmentNetwork
from roofsight_models.segment.tiles import VALIDATING, Tiles

_WORTH_IT = 0.01


@dataclass(frozen=True)
class Found:
    f1: float
    chances: NDArray[Any]
    labels: NDArray[Any]
    """The class probabilities and true classes of the labelled buildings that were found."""


@torch.no_grad()
def predict_tiles(network: SegmentNetwork, tiles: Tiles, which: Any) -> list[NDArray[Any]]:
    device = network.eval().mean.device
    inputs = ([torch.tensor(view[[tile]], device=device) for view in tiles.views] for tile in which)
    return [network(*each)[0][0].half().cpu().numpy() for each in inputs]


def find_in_tiles(
    tiles: Tiles, which: Any, outputs: Iterable[NDArray[Any]], rule: Separation
) -> Found:
    """A building counts in the tile that owns its middle, if that is on the validation side."""
    hits, total, chances, labels = 0, 0, [], []
    for tile, output in zip(which, outputs, strict=True):
        output = output.astype(np.float32)
        found = grow(find_interiors(output, rule)[0], output, rule)
        rows, true = np.unique(np.append(0, tiles.building[tile]), return_inverse=True)
        true, width = true[1:].reshape(found.shape), found.max() + 1
        pairs = np.bincount((true * width + found).ravel(), minlength=len(rows) * width)
        common = pairs.reshape(len(rows), width)
        same = 3 * common > common.sum(axis=0) + common.sum(
            axis=1, keepdims=True
        )  # IoU over a half
        same[0], same[:, 0] = False, False
        is_true, is_found = (_counted(tiles, tile, each) for each in (true, found))
        matched = np.argwhere(same & is_true[:, None])
        hits += len(matched)
        total += is_true.sum() + len(matched) + (is_found & ~same.any(axis=0)).sum()
        if output.shape[-1] > FIRST_CLASS:
            chances += list(means_by_number(found, output[..., FIRST_CLASS:])[matched[:, 1]])
            labels += list(tiles.labels[rows[matched[:, 0]] - 1])
    known = np.array(labels, int) >= 0
    return Found(2 * hits / max(total, 1), np.array(chances)[known], np.array(labels, int)[known])


def best_separation(
    tiles: Tiles, which: Any, outputs: Sequence[NDArray[Any]], usual: Separation
) -> Separation:
    """Each threshold is judged with its neighbours, since a few buildings make a jagged curve."""
    rules = [usual.model_copy(update={"interior": n / 10}) for n in range(2, 10)]
    scores = np.convolve(
        [find_in_tiles(tiles, which, outputs, r).f1 for r in rules], [1, 1, 1], "valid"
    )
    plain = scores[rules.index(usual) - 1]
    return rules[scores.argmax() + 1] if scores.max() - plain > 3 * _WORTH_IT else usual


def _counted(tiles: Tiles, tile: int, numbers: NDArray[Any]) -> NDArray[np.bool_]:
    places = np.moveaxis(np.indices(numbers.shape), 0, -1)
    row, column = means_by_number(numbers, places).astype(int).T
    mine = np.zeros(numbers.shape, bool)
    mine[tiles.own] = tiles.side[tile][tiles.own] == VALIDATING
    return np.asarray(mine[row, column] & (np.bincount(numbers.ravel()) > 0) & (row + column > 0))
