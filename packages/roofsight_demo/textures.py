"""Random fields from which ground, rust and stains are drawn."""

import cv2
import numpy as np
from numpy.typing import NDArray

Field = NDArray[np.float32]


def blotches(random: np.random.Generator, shape: tuple[int, ...], size_px: float) -> Field:
    """Smooth noise of about unit spread, with features ``size_px`` across."""
    coarse = random.standard_normal([int(side / size_px) + 3 for side in shape[:2]], np.float32)
    return np.asarray(cv2.resize(coarse, shape[1::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def blend(under: Field, over: object, weight: NDArray[np.generic]) -> Field:
    share = np.clip(weight.astype(np.float32), 0, 1)[..., None]
    return np.asarray(under * (1 - share) + np.asarray(over, np.float32) * share, np.float32)
