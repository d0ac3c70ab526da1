"""A segmenter's output over any stretch of ground, blended from overlapping windows.

The windows lie on a fixed lattice, so a pixel's value is the same whoever asks for it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from roofsight_core.memo import Memo
from roofsight_geo.instances import FIRST_CLASS
from roofsight_serving.manifest import PROBABILITIES
from roofsight_serving.runtime import Arrays, Network

CLASS_STEP = 4
"""Classes are only averaged over whole buildings, so they are kept this much coarser."""
_KEPT_BYTES = 200 << 20


@dataclass(frozen=True)
class Stretch:
    chances: NDArray[Any]
    """Of a building and of an interior."""
    classes: NDArray[Any]
    seen: Any
    """A mask, or True for a window that is seen whole."""

    @property
    def nbytes(self) -> int:
        return self.chances.nbytes + self.classes.nbytes + np.size(self.seen)


def stride_of(window: int) -> int:
    return window - window // 8


class Blender:
    def __init__(
        self,
        network: Network,
        cut: Callable[[int, int], tuple[Arrays, NDArray[np.bool_]]],
        window: int,
    ) -> None:
        self._network, self._cut, self._window = network, cut, window
        self._stride = stride_of(window)
        self._windows = Memo[tuple[int, int], Stretch | None](
            lambda each: each.nbytes if each else 1000, _KEPT_BYTES
        )
        # Where two windows overlap, one fades out as the other fades in.
        self._fades = []
        for step in (1, CLASS_STEP):
            rise = ((np.arange(window // step) + 0.5) * step / (window - self._stride)).clip(max=1)
            fade = np.minimum(rise, rise[::-1]).astype(np.float32)
            self._fades.append(np.outer(fade, fade)[..., None])

    def stretch(self, left: int, top: int, side: int) -> Stretch | None:
        """All three are multiples of ``CLASS_STEP``. None where there is no imagery."""
        window, stride = self._window, self._stride
        down, across = (
            range(((start - window) // stride + 1) * stride, start + side, stride)
            for start in (top, left)
        )
        corners, result = [(x, y) for y, x in product(down, across)], None
        for (x, y), part in zip(corners, self._windows.get(corners, self._predict), strict=True):
            if part is None:
                continue
            result = result or Stretch(
                np.zeros((side, side, FIRST_CLASS), np.float32),
                np.zeros((side // CLASS_STEP,) * 2 + part.classes.shape[2:], np.float32),
                np.zeros((side, side), bool),
            )
            here, there = _overlap(x - left, y - top, window, side, 1)
            result.chances[here] += part.chances[there] * (self._fades[0][there] / 255)
            result.seen[here] |= True if part.seen is True else part.seen[there]
            here, there = _overlap(x - left, y - top, window, side, CLASS_STEP)
            result.classes[here] += part.classes[there] * self._fades[1][there]
        return result

    def _predict(self, corner: tuple[int, int]) -> Stretch | None:
        inputs, seen = self._cut(*corner)
        if not seen.any():
            return None
        output = self._network({name: each[None] for name, each in inputs.items()})[PROBABILITIES][
            0
        ]
        chances = cv2.convertScaleAbs(np.ascontiguousarray(output[..., :FIRST_CLASS]), alpha=255)
        middle = slice(CLASS_STEP // 2, None, CLASS_STEP)
        classes = output[middle, middle, FIRST_CLASS:].astype(np.float16)
        return Stretch(chances * seen[..., None], classes, bool(seen.all()) or seen)


def _overlap(x: int, y: int, window: int, side: int, step: int) -> tuple[Any, Any]:
    """Where a window at (x, y) lies in a stretch, and which part of it that is."""
    spans = [(max(at, 0) // step, min(at + window, side) // step, at // step) for at in (y, x)]
    here = tuple(slice(start, end) for start, end, _ in spans)
    return here, tuple(slice(start - at, end - at) for start, end, at in spans)
