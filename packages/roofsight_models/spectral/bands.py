"""Fewer dimensions by choosing bands: the paper's BS-PCALo, and a supervised forward search."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from roofsight_models.spectral.reduction import principal_axes, scatter_within

REGIONS = {"visible": (0, 700), "NIR": (700, 1500), "SWIR": (1500, np.inf)}
_COMPONENTS, _HIGH_LOADING_SHARE, _FROM_EACH_REGION = 3, 1 / 8, 5
_NOISY = 8


def forward_selection(pixels: NDArray[Any], labels: NDArray[Any], count: int) -> list[int]:
    """Bands in the order in which each parts the classes most, given those before it.

    Every pair of classes counts alike and stops counting once it is well apart, so that a band
    for the hard pairs is preferred to yet another for the easy ones.
    """
    x = (pixels - pixels.mean(axis=0)) / pixels.std(axis=0).clip(1e-9)
    names, sizes = np.unique(labels, return_counts=True)
    means, (first, second) = (
        np.array([x[labels == n].mean(axis=0) for n in names]),
        np.triu_indices(len(names), 1),
    )
    gaps, within = means[first] - means[second], scatter_within(x, labels, 1e-3)
    weights, apart, chosen = np.sqrt(sizes[first] * sizes[second]), np.zeros(len(gaps)), list[int]()
    for _ in range(min(count, x.shape[1])):
        gained = apart[:, None] + gaps**2 / np.diag(within).clip(1e-12)
        confusion = weights @ np.exp(-gained / 8)
        confusion[chosen] = np.inf
        chosen.append(band := int(confusion.argmin()))
        # What this band already tells is taken out of all the others.
        told = within[band] / within[band, band]
        apart, gaps = gained[:, band], gaps - gaps[:, [band]] * told
        within = within - np.outer(within[:, band], told)
    return chosen


def quiet_bands(pixels: NDArray[Any]) -> NDArray[np.bool_]:
    """False for a dead band, and one that departs from its neighbours far more than is usual."""
    alive = pixels.std(axis=0) > 1e-6
    if alive.sum() < 12:
        return np.asarray(alive)
    x = pixels[:, alive]
    # The step to the more alike neighbour, so that one noisy band does not condemn two good ones.
    steps = np.diff(x, axis=1).std(axis=0)
    noise = np.minimum(np.append(steps, np.inf), np.append(np.inf, steps))
    alive[alive] = (noise < _NOISY * np.median(noise)) | (noise < 0.25 * np.median(x.std(axis=0)))
    return np.asarray(alive)


def varimax(loadings: NDArray[Any]) -> NDArray[Any]:
    """Turn the components so that each band loads highly on as few as it can."""
    rotation = np.eye(loadings.shape[1])
    for _ in range(200):
        turned = loadings @ rotation
        left, _, right = np.linalg.svd(
            loadings.T @ (turned * (turned**2 - (turned**2).mean(axis=0)))
        )
        if np.allclose(rotation, rotation := left @ right, atol=1e-9):
            break
    return np.asarray(loadings @ rotation)


def pcalo_ladder(pixels: NDArray[Any], wavelengths: NDArray[Any]) -> dict[str, list[int]]:
    """The subsets of the paper's section 3.1, from training pixels."""
    variances, axes = principal_axes(pixels / pixels.std(axis=0).clip(1e-9))
    loadings = varimax((axes * np.sqrt(variances.clip(0)))[:, :_COMPONENTS])
    loadings = np.abs(loadings[:, np.argsort(-(loadings**2).sum(axis=0))])
    high = loadings >= np.quantile(loadings, 1 - _HIGH_LOADING_SHARE, axis=0)
    three, two = np.flatnonzero(high.any(axis=1)), np.flatnonzero(high[:, :2].any(axis=1))
    thinned: list[int] = []
    for band in three.tolist():
        if high[band].sum() > 1 or band - 1 not in thinned:
            thinned.append(band)
    every, regions = np.arange(len(wavelengths)), {}
    for name, (low, top) in REGIONS.items():
        # A region in which no band loads highly is still compared, by its own bands.
        pools = (
            pool[(wavelengths[pool] >= low) & (wavelengths[pool] < top)] for pool in (two, every)
        )
        regions[name] = _evenly(next((p for p in pools if len(p)), every[:0]), _FROM_EACH_REGION)
    ladder = {
        "all bands": every.tolist(),
        "BS-PCALo, three components": three.tolist(),
        "BS-PCALo, two components": two.tolist(),
        "BS-PCALo, thinned": thinned,
        "BS-PCALo, 20": _evenly(two, 20),
        "visible + NIR + SWIR": [band for own in regions.values() for band in own],
        **{
            f"{a} + {b}": regions[a] + regions[b]
            for a, b in (("visible", "NIR"), ("visible", "SWIR"), ("NIR", "SWIR"))
        },
        **{f"BS-PCALo, {count}": _evenly(two, count) for count in (10, 6, 4)},
        "10 of all bands": _evenly(every, 10),
    }
    return {name: bands for name, bands in ladder.items() if bands}


def _evenly(bands: NDArray[Any], count: int) -> list[int]:
    places = np.linspace(0, len(bands) - 1, min(count, len(bands))).round().astype(int)
    return bands[places].tolist()  # type: ignore[no-any-return]
