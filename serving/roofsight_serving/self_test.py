"""Seeded synthetic input, by which a graph shows that it answers as it did where it was made."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roofsight_geo.spectra import SPECTRA
from roofsight_serving.manifest import NOVELTY, PROBABILITIES, Inputs

_EXACT, _ROUNDED = 0.02, 0.08


def self_test_inputs(spec: Inputs) -> dict[str, NDArray[Any]]:
    """Checks with grain. ``RandomState`` gives the same numbers in every NumPy."""
    random, inputs = np.random.RandomState(0), {}
    for name, (shape, dtype) in spec.shapes.items():
        if name == SPECTRA:  # Dull and smooth, as real ones are.
            drift = random.normal(0, 0.03 / shape[0] ** 0.5, (4, *shape)).cumsum(axis=1)
            inputs[name] = (random.uniform(0.1, 0.3, (4, 1)) + drift).astype(dtype)
        elif len(shape) == 3:
            square = np.arange(shape[0]) * 4 // shape[0]
            checks = random.randint(0, 224, (4, 4, 4, shape[2]), np.int32)[:, square][:, :, square]
            values = checks + random.randint(0, 32, checks.shape, np.int32)
            inputs[name] = (values if dtype == np.uint8 else values / 32).astype(dtype)
        else:
            inputs[name] = (random.rand(4, *shape) if shape else np.array([1, 1, 1, 0])).astype(
                dtype
            )
    return inputs


def answers_of(outputs: Mapping[str, NDArray[Any]]) -> list[list[float]]:
    """Novelty is among them, since it still moves where the probabilities are saturated."""
    chances = outputs[PROBABILITIES]
    if chances.ndim == 4:  # A map of them is summed up by its quarters.
        count, side, _, layers = chances.shape
        quarters = chances.reshape(count, 2, side // 2, 2, side // 2, layers).mean(axis=(2, 4))
        chances = quarters.reshape(count, -1)
    parts = [chances]
    if NOVELTY in outputs:
        parts.append(np.log1p(outputs[NOVELTY])[:, None] / 2)
    return np.hstack(parts).astype(float).round(4).tolist()  # type: ignore[no-any-return]


def agrees(answers: list[list[float]], expected: list[list[float]], exact: bool) -> bool:
    return np.shape(answers) == np.shape(expected) and bool(
        np.allclose(answers, expected, rtol=0, atol=_EXACT if exact else _ROUNDED)
    )
