"""Make probabilities mean what they say, and find the confidence that delivers an accuracy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roofsight_core.documents import Strict

_PULL = 2.0
_SURENESS, _SLACK, _LEAST_MISTAKES = 0.8, 0.02, 3
_BINS = 10


class Promise(Strict):
    """Rows at or above ``threshold`` are right at least as often as ``accuracy``."""

    accuracy: float
    threshold: float
    shown: bool
    """False where the held-out labels are too few, or too often wrong, to bear that out."""
    labels: int


def fit_weights(logits: Sequence[NDArray[Any]], truth: NDArray[Any]) -> tuple[NDArray[Any], float]:
    """The weights of the sum that makes the true classes likeliest, and its mean log loss.

    For one model this is temperature scaling. Several are pulled towards equal weights, so that
    a few held-out rows cannot tell them far apart.
    """
    # Imported here and below, since scoring reads promises and must not wait for SciPy.
    from scipy.optimize import minimize
    from scipy.special import log_softmax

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


def promise(confidence: NDArray[Any], right: NDArray[np.bool_], accuracy: float) -> Promise:
    """The lowest threshold at which held-out rows show ``accuracy``, with room for their luck."""
    from scipy.special import betaincinv

    order = np.argsort(-confidence, kind="stable")
    confidence, hits, count = confidence[order], right[order].cumsum(), np.arange(len(order)) + 1
    at_least = betaincinv(hits + 0.5, count - hits + 0.5, 1 - _SURENESS)
    holds = (hits / count >= accuracy) & (at_least >= accuracy - _SLACK)
    # The probabilities themselves must agree, so that a lucky run of doubtful rows does not pass.
    holds &= confidence.cumsum() / count >= accuracy
    holds &= count * (1 - accuracy) >= _LEAST_MISTAKES  # Fewer rows could hardly have failed.
    holds[:-1] &= confidence[1:] < confidence[:-1]  # Rows of equal confidence go together.
    if holds.any():
        threshold = float(confidence[holds][-1])
    else:  # Each row must then be that sure by itself, and surer if such rows have let us down.
        sure = right[order][confidence >= accuracy]
        threshold = accuracy if len(sure) and sure.mean() >= accuracy else (1 + accuracy) / 2
    return Promise(
        accuracy=accuracy, threshold=round(threshold, 4), shown=bool(holds.any()), labels=len(order)
    )


def reliability(confidence: NDArray[Any], right: NDArray[np.bool_]) -> NDArray[Any]:
    """Rows of mean confidence, accuracy and count, for each tenth of confidence that has any."""
    tenth = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    counts = np.bincount(tenth)
    sums = [np.bincount(tenth, weights)[counts > 0] for weights in (confidence, right)]
    return np.column_stack([*(each / counts[counts > 0] for each in sums), counts[counts > 0]])


def calibration_error(confidence: NDArray[Any], right: NDArray[np.bool_]) -> float:
    """The expected gap between confidence and accuracy."""
    stated, met, count = reliability(confidence, right).T
    return float(np.average(np.abs(stated - met), weights=count))
