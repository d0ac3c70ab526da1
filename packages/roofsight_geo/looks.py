"""How chips look, in a few figures that have plain names."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

BRIGHTNESS = "brightness"


def looks_of(chips: NDArray[np.uint8]) -> dict[str, NDArray[Any]]:
    """One value for each RGB chip. All are logarithms, and only the first follows the exposure."""
    red, green, blue = np.moveaxis(chips.astype(np.float32), -1, 0)
    grey = (red + green + blue) / 3
    level = grey.mean(axis=(1, 2)) + 8
    colour = (red - blue).std(axis=(1, 2)) + (green - (red + blue) / 2).std(axis=(1, 2))
    return {
        BRIGHTNESS: np.log(level),
        "contrast": np.log((grey.std(axis=(1, 2)) + 1) / level),
        "sharpness": np.log((np.abs(np.diff(grey, axis=1)).mean(axis=(1, 2)) + 0.3) / level),
        "colour": np.log((colour + 0.5) / level),
        "redness": np.log((red.mean(axis=(1, 2)) + 8) / (blue.mean(axis=(1, 2)) + 8)),
        "greenness": np.log((green.mean(axis=(1, 2)) + 8) / level),
    }


def summarise_looks(chips: NDArray[np.uint8]) -> dict[str, tuple[float, float]]:
    """Each figure's median and spread."""
    summary = {}
    for name, values in looks_of(chips).items():
        low, middle, high = np.quantile(values, (0.16, 0.5, 0.84)).tolist()
        summary[name] = (round(middle, 4), round(max((high - low) / 2, 0.02), 4))
    return summary
