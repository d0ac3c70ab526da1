"""A segmenter's training ground as tiles, and the crops that are drawn from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from roofsight_geo.windows import NO_HEIGHT
from roofsight_models.segment.losses import Truth

UNKNOWN, TRAINING, VALIDATING, TESTING = range(4)
_STEP_PX, _ZOOM, _WITHOUT_HEIGHTS = 16, 0.25, 0.3


@dataclass(frozen=True)
class Tiles:
    """Arrays with one entry for each tile. They may be memory-mapped."""

    views: Sequence[NDArray[Any]]
    side: NDArray[np.uint8]
    """What each pixel serves for."""
    building: NDArray[np.int32]
    """Its building's row, counted from 1."""
    labels: NDArray[Any]
    """Each building's class, or -1."""
    margin: int
    """Tiles overlap: within this of its edge, a pixel is another tile's own."""

    @property
    def own(self) -> tuple[slice, slice]:
        inner = slice(self.margin, self.side.shape[1] - self.margin)
        return inner, inner

    def holding(self, side: int, most: int | None = None) -> NDArray[Any]:
        """The tiles that own a pixel of ``side``, thinned evenly to ``most``."""
        found = np.flatnonzero([(tile[self.own] == side).any() for tile in self.side])
        return found[:: -(-len(found) // most) if most and len(found) else 1]

    @cached_property
    def _spots(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Tile, row and column of points over the training ground, and those on its buildings."""
        steps = slice(self.margin + _STEP_PX // 2, self.side.shape[1] - self.margin, _STEP_PX)
        trains, built = self.side[:, steps, steps] == TRAINING, self.building[:, steps, steps] > 0
        place = np.array([1, _STEP_PX, _STEP_PX]), np.array([0, steps.start, steps.start])
        every, on_buildings = (
            np.argwhere(m) * place[0] + place[1] for m in (trains, trains & built)
        )
        return every, on_buildings if len(on_buildings) else every

    def whole(self, tiles: Any, where: tuple[slice, slice] = np.s_[:, :]) -> list[NDArray[Any]]:
        """The views, then the sides and the buildings."""
        return [each[:, *where][tiles] for each in (*self.views, self.side, self.building)]

    def crops(self, count: int, size: int, random: np.random.Generator) -> list[NDArray[Any]]:
        """As ``whole``: turned, mirrored and zoomed, and half of them about a building."""
        crops = []
        for number in range(count):
            spots = self._spots[number % 2]
            tile, *middle = spots[random.integers(len(spots))]
            angle, zoom = random.uniform(0, 2 * np.pi), np.exp(random.uniform(-_ZOOM, _ZOOM))
            cos, sin = zoom * np.cos(angle), zoom * np.sin(angle)
            turn = np.array([[cos, -sin], [sin, cos]]) * (random.choice((-1, 1)), 1)
            centre = middle[::-1] + random.uniform(-_STEP_PX / 2, _STEP_PX / 2, 2)
            matrix = np.column_stack([turn, centre - turn.sum(axis=1) * size / 2])
            colours, *heights = (np.asarray(view[tile]) for view in self.views)
            if heights and random.random() < _WITHOUT_HEIGHTS:  # So that they stay optional.
                heights = [np.full_like(heights[0], NO_HEIGHT)]
            crops.append(
                [
                    _warped(colours, matrix, size, 0, cv2.INTER_LINEAR),
                    *(_warped(h.astype("f4"), matrix, size, NO_HEIGHT)[..., None] for h in heights),
                    _warped(np.asarray(self.side[tile]), matrix, size, UNKNOWN),
                    _warped(self.building[tile].astype("f4"), matrix, size, 0).astype(np.int32),
                ]
            )
        return [np.stack(each) for each in zip(*crops, strict=True)]

    def batch(
        self, arrays: list[NDArray[Any]], wanted: int, rim_px: int, device: torch.device
    ) -> tuple[list[Tensor], Truth]:
        """The network's inputs, and the truth on the pixels that serve for ``wanted``."""
        *views, side, building = arrays
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * rim_px + 1,) * 2)
        edges = [cv2.morphologyEx(each.astype("f4"), cv2.MORPH_GRADIENT, disc) for each in building]
        interior = (building > 0) & (np.array(edges) == 0)
        layers = (side == wanted, building > 0, interior, np.append(-1, self.labels)[building])
        inputs = [torch.from_numpy(each).to(device) for each in views]
        return inputs, Truth(*(torch.from_numpy(each).to(device) for each in layers))


def _warped(pixels: Any, matrix: Any, size: int, gap: int, how: int = cv2.INTER_NEAREST) -> Any:
    flags = how | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pixels, matrix, (size, size), flags=flags, borderValue=gap)
