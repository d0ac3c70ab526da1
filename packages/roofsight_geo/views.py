"""A view is one way to show a building to a network. Bundles keep theirs."""

from typing import Any, Literal

import numpy as np
import shapely
from pydantic import Field

from roofsight_core.documents import Strict
from roofsight_geo.crs import Floats
from roofsight_geo.footprints import Footprints
from roofsight_geo.rasters import HEIGHTS, IMAGE

MARGIN = 0.25
"""The surroundings stored on each side of a tight training chip, as a share of its size."""


class View(Strict):
    layers: Literal["rgb", "relief", "ndsm"]
    """Colour; slope, shading and height above the eaves; or metres above the ground."""
    crop: Literal["tight", "padded", "window"]
    """The minimum rotated rectangle, warped onto the square; the north-up bounding rectangle,
    padded with zeros; or a square of ground, whatever stands on it."""
    size: int = Field(ge=16, le=1024)
    grow: float = Field(ge=1, le=4)

    @property
    def name(self) -> str:
        return f"{self.layers}_{self.crop}_{self.size}"

    @property
    def source(self) -> str:
        return IMAGE if self.layers == "rgb" else HEIGHTS

    @property
    def margin(self) -> int:
        return round(self.size * MARGIN) if self.crop == "tight" else 0

    @property
    def dtype(self) -> Any:
        return np.float16 if self.layers == "ndsm" else np.uint8

    def shape(self, with_margin: bool = False) -> tuple[int, int, int]:
        side = self.size + 2 * self.margin * with_margin
        return side, side, 1 if self.layers == "ndsm" else 3

    def middle(self, chips: Any) -> Any:
        """Training chips as scoring would cut them."""
        inner = slice(self.margin, self.margin + self.size)
        return chips[:, inner, inner]

    def frames(self, footprints: Footprints) -> tuple[Footprints, Floats]:
        """The footprints in this view's rectangles, and each side's unpadded share."""
        if self.crop == "tight":
            return footprints, np.ones((len(footprints), 2))
        low, high = np.hsplit(shapely.bounds(footprints.outlines), 2)
        side = (high - low).max(axis=1, keepdims=True)
        return footprints.upright(side.repeat(2, axis=1), (low + high) / 2), (high - low) / side


def pad(chips: Any, filled: Floats) -> None:
    """Zero what lies outside the middle share ``filled`` (n, 2) of each chip."""
    offset = np.abs((np.arange(chips.shape[1]) + 0.5) / chips.shape[1] * 2 - 1)
    chips[(offset > filled[:, :1])[:, None, :] | (offset > filled[:, 1:])[:, :, None]] = 0
