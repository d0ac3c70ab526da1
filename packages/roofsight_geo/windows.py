"""Cut squares of ground for a segmenter, for training and for scoring alike."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from roofsight_geo.cutter import Cutter
from roofsight_geo.footprints import Footprints
from roofsight_geo.ground_grid import GroundGrid
from roofsight_geo.patches import Patches
from roofsight_geo.reading import Reader
from roofsight_geo.views import View

NO_HEIGHT = -1
_WIDEST_ROOF_M, _GROUND_PIXEL_M = 50, 2.0


def cut_window(
    reader: Reader, grid: GroundGrid, views: Sequence[View], left: int, top: int
) -> tuple[dict[str, NDArray[Any]], NDArray[np.bool_]]:
    """Each view by its name, and which pixels the imagery shows."""
    rasters, side = reader.rasters, views[0].size
    square = grid.squares(np.array([[left, top]]), side).shifted(rasters.shift)
    assert rasters.image
    chip = Cutter(rasters.image, reader.colours[0], square, side, 1).cut_ground(0)
    seen, inputs = chip[..., 3] > 127, {views[0].name: cv2.cvtColor(chip, cv2.COLOR_RGBA2RGB)}
    for view in views[1:]:
        heights = np.full((side, side), np.nan, np.float32)
        if rasters.heights and seen.any():
            heights = heights_above_ground(reader, square, side, grid.pixel_m)
        known = np.where(np.isnan(heights), NO_HEIGHT, heights.clip(0, 1000))
        inputs[view.name] = known.astype(view.dtype)[..., None]
    return inputs, seen


def heights_above_ground(
    reader: Reader, square: Footprints, side: int, pixel_m: float
) -> NDArray[Any]:
    """Metres over one square footprint, in ``side`` pixels, with NaN for gaps."""
    heights = reader.rasters.heights
    assert heights
    sides, steps = square.extents() + 2 * _WIDEST_ROOF_M, square.axes[0].T / side
    window = np.column_stack([steps, -steps.sum(axis=1) * (side - 1) / 2]), (side, side)
    surface = Patches(heights.surface, reader.heights[0], square, sides, pixel_m).cut(0)
    if surface is None:
        return np.full((side, side), np.nan, np.float32)
    above = surface.resample(surface.heights, *window, cv2.INTER_LINEAR, np.nan)
    if heights.above_ground:
        return np.asarray(above)
    # With no terrain model, and in its holes, the ground is what is left with all roofs shaved off.
    reach = np.ones((2 * round(_WIDEST_ROOF_M / 2 / surface.pixel_m) + 1,) * 2, np.uint8)
    lowest = cv2.erode(np.nan_to_num(surface.heights, nan=np.inf), reach)
    opened = cv2.dilate(np.nan_to_num(lowest, posinf=-1e4), reach)
    ground = surface.resample(opened, *window, cv2.INTER_NEAREST, np.nan)
    if heights.terrain:
        patches = Patches(heights.terrain, reader.heights[1], square, sides, _GROUND_PIXEL_M)
        if terrain := patches.cut(0):
            known = terrain.resample(terrain.heights, *window, cv2.INTER_LINEAR, np.nan)
            ground = np.where(np.isnan(known), ground, known)
    return np.asarray(above - ground)
