"""Weigh models' log-probabilities on held-out data, so that their blend means what it says."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

_PULL = 2.0


def fit_weights(logits: Sequence[NDArray[Any]], truth: NDArray[Any]) -> tuple[NDArray[Any], float]:
    """The weights of the sum that makes the true classes likeliest, and its mean log loss.

    For one model this is temperature scaling. Several are pulled towards equal weights, so that
    a few held-out rows cannot tell them far apart.
    """
    stack = np.stack(logits).astype(float)
    models, count, size = stack.shape
    if count == 0:
        return np.full(models, 1 / models), 0.0
    # Platt's soft targets: a few rows that are all right do not prove certainty.
    doubt = 1 / (count + 2)
    wanted = np.where(np.eye(size)[truth], 1 - doubt, doubt / (size - 1))

    def loss(weights: NDArray[Any]) -> float:
        return float(-(wanted * log_softmax(np.tensordot(weights, stack, 1), axis=1)).sum())

    weights = minimize(
        lambda w: loss(w) + _PULL * models * ((w - w.mean()) ** 2).sum(),
        np.full(models, 1 / models),
        bounds=[(0.05 if models == 1 else 0, 8)] * models,
    ).x
    return weights, loss(weights) / count
