"""Temperature scaling, which makes a network's probabilities mean what they say."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax


def fit_temperature(logits: NDArray[Any], truth: NDArray[Any]) -> float:
    """The divisor of held-out logits that makes their true classes likeliest."""
    count, size = logits.shape
    if count == 0:
        return 1.0
    # Platt's soft targets: a few rows that are all right do not prove certainty.
    doubt = 1 / (count + 2)
    wanted = np.where(np.eye(size)[truth], 1 - doubt, doubt / (size - 1))

    def loss(log_temperature: float) -> float:
        return float(-(wanted * log_softmax(logits / np.exp(log_temperature), axis=1)).sum())

    return float(np.exp(minimize_scalar(loss, bounds=(-2, 3), method="bounded").x))
