"""Tell touching buildings apart: each grows outward from an interior of its own."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from roofsight_core.documents import Strict

BUILDING, INTERIOR, FIRST_CLASS = 0, 1, 2
"""The layers of a segmenter's output."""


class Separation(Strict):
    building: float = Field(gt=0, lt=1)
    interior: float = Field(gt=0, lt=1)
    """The probabilities above which a pixel is each."""
    rim_px: int = Field(ge=1, le=16)
    """How far inside its outline an interior starts."""
    least_px: int = Field(ge=1)
    """The area of the smallest building."""

    @property
    def reach_px(self) -> int:
        return 3 * self.rim_px + 1


def find_interiors(chances: NDArray[Any], rule: Separation) -> tuple[NDArray[Any], NDArray[Any]]:
    """Interiors numbered from 1, and OpenCV's statistics of each number. Specks are dropped."""
    inner = (chances[..., INTERIOR] > rule.interior) & (chances[..., BUILDING] > rule.building)
    _, numbers, boxes, _ = cv2.connectedComponentsWithStats(inner.view(np.uint8), connectivity=4)
    boxes[0] = 0
    boxes[boxes[:, cv2.CC_STAT_AREA] < rule.least_px / 8] = 0
    is_kept: Any = boxes[:, cv2.CC_STAT_AREA] > 0
    return numbers * is_kept[numbers], boxes


def grow(interiors: NDArray[Any], chances: NDArray[Any], rule: Separation) -> NDArray[np.int32]:
    """Give each building pixel the number of the nearest interior, if one is within reach."""
    distance, nearest = cv2.distanceTransformWithLabels(
        (interiors == 0).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    # OpenCV numbers the interiors' pixels from 1, row by row.
    numbers = np.append(0, interiors[interiors > 0]).astype(np.int32).take(nearest, mode="clip")
    numbers *= (distance <= rule.reach_px) & (chances[..., BUILDING] > rule.building)
    return np.asarray(numbers * (np.bincount(numbers.ravel()) >= rule.least_px)[numbers])


def means_by_number(numbers: NDArray[Any], layers: NDArray[Any], step: int = 1) -> NDArray[Any]:
    """The mean of each layer over each number, from 0 up. Layers are ``step`` times coarser."""
    rows, columns = np.nonzero(numbers)
    own, size = numbers[rows, columns], int(numbers.max()) + 1
    sums = [np.bincount(own, layer, size) for layer in layers[rows // step, columns // step].T]
    return np.asarray(np.column_stack(sums) / np.bincount(own, minlength=size).clip(1)[:, None])


def pixel_classes(chances: NDArray[Any]) -> NDArray[Any]:
    """0 for the background, and the classes from 1."""
    classes = chances[..., FIRST_CLASS:]
    return np.where(
        chances[..., BUILDING] > 0.5, classes.argmax(axis=-1) + 1 if classes.size else 1, 0
    )
