"""Fewer dimensions by transforming the bands: PCA, MNF and whitening."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import eigh

COMPONENTS = 14


def principal_axes(pixels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The variances, falling, and the axes (bands, components)."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(pixels.T)))
    return variances[::-1], axes[:, ::-1]


def noise_of(pixels: NDArray[Any], groups: NDArray[Any]) -> NDArray[Any]:
    """The noise's covariance, from the steps between neighbouring pixels of one roof."""
    steps = np.diff(pixels, axis=0)
    alike = steps[groups[1:] == groups[:-1]]
    return np.atleast_2d(np.cov((alike if len(alike) > pixels.shape[1] else steps).T) / 2)


def noise_fraction_axes(
    pixels: NDArray[Any], noise: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """As ``principal_axes``, for variances in units of the noise."""
    ratios, axes = eigh(np.atleast_2d(np.cov(pixels.T)), _steadied(noise, 1e-9))
    return ratios[::-1], axes[:, ::-1]


def scatter_within(pixels: NDArray[Any], labels: NDArray[Any], ridge: float) -> NDArray[Any]:
    offsets = pixels - pd.DataFrame(pixels).groupby(labels).transform("mean").to_numpy()
    return _steadied(offsets.T @ offsets / len(offsets), ridge)


def whitening(pixels: NDArray[Any], labels: NDArray[Any]) -> NDArray[Any]:
    variances, axes = np.linalg.eigh(scatter_within(pixels, labels, 3e-3))
    return np.asarray(axes / np.sqrt(variances))


def _steadied(covariance: NDArray[Any], ridge: float) -> NDArray[Any]:
    size = len(covariance)
    return np.asarray(covariance + np.eye(size) * (ridge * np.trace(covariance) / size + 1e-15))
