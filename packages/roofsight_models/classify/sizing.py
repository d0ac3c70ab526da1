"""Find, without training, whether larger chips show something that the task needs."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from roofsight_models.classify.network import RoofNetwork
from roofsight_models.classify.training import UNLABELLED
from roofsight_models.fitting import small_fits

_WORTH_IT = 0.03


def probe_mistakes(
    network: RoofNetwork,
    chips: NDArray[Any],
    size: int,
    labels: NDArray[Any],
    blocks: NDArray[Any],
    device: str,
) -> NDArray[Any]:
    """The class-balanced mistakes (buildings, targets) of a linear probe on frozen features.

    The chips lose the detail that ``size`` cannot hold, and are then enlarged again. A frozen
    network does better on larger input whatever is in it, and that must not count.
    """
    shape = chips.shape[1:3]
    blurred = np.stack(
        [
            cv2.resize(cv2.resize(c, (size, size), interpolation=cv2.INTER_AREA), shape)
            for c in chips
        ]
    )
    features = network.frozen_features(blurred, device)
    probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, class_weight="balanced"))
    mistakes = np.zeros(labels.shape)
    for index, column in enumerate(labels.T):
        known = column != UNLABELLED
        truth, groups = column[known], blocks[known]
        # Every fold must keep two classes to learn from.
        if sum(len(set(groups[truth == name])) >= 5 for name in set(truth)) >= 2:
            with small_fits():
                guess = cross_val_predict(
                    probe, features[known], truth, groups=groups, cv=GroupKFold(5)
                )
            weight = np.bincount(truth)[truth].clip(10) ** -1.0
            mistakes[known, index] = (guess != truth) * weight / weight.sum()
    return mistakes


def smallest_sufficient(sizes: Sequence[int], mistakes: Sequence[NDArray[Any]]) -> int:
    """A larger size costs its square in time, so it must gain clearly, on at least one target."""
    for index, size in enumerate(sizes):
        gains = [mistakes[index] - larger for larger in mistakes[index + 1 :]]
        # Each gain is a sum over buildings, and so its standard error is their root sum of squares.
        if not any(
            (g.sum(0) > np.maximum(_WORTH_IT, 2 * np.sqrt((g**2).sum(0)))).any() for g in gains
        ):
            return size
    return sizes[-1]
