"""Measure each building in the heights, and cut its views of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from roofsight_geo.cells import Cells
from roofsight_geo.crs import Floats, Ints, offsets_in_metres
from roofsight_geo.footprints import Footprints
from roofsight_geo.ground import plane_from_surface, plane_from_terrain
from roofsight_geo.patches import Patch, Patches, ground_places
from roofsight_geo.rasters import Heights
from roofsight_geo.roof_form import FEATURES, MEASURES, RoofForm, describe_roof, relief
from roofsight_geo.views import MARGIN, View, pad

_FINEST_M = 0.3
"""Finer heights are averaged, or their noise would read as slope."""
_GROUND_REACH_M = (12, 30, 100)


@dataclass(frozen=True)
class HeightChips:
    views: dict[str, Any]
    features: NDArray[np.float32]
    measures: Floats
    seen: Floats
    raster: Ints


class HeightCutter:
    def __init__(
        self,
        heights: Heights,
        cells: Sequence[Cells],
        footprints: Footprints,
        views: Sequence[View],
        with_margin: bool,
    ) -> None:
        """``cells`` are those of the surface, and then of the terrain if there is one."""
        self._heights, self._footprints, self._with_margin = heights, footprints, with_margin
        self._views = {view: view.frames(footprints) for view in views}
        surface, terrain = cells[0], cells[-1]
        reach = max((view.grow for view in views), default=1) * (1 + 2 * MARGIN)
        extents = footprints.extents()
        self.roofs = Patches(heights.surface, surface, footprints, extents * reach + 8, _FINEST_M)
        # Each way to find the ground, in the order in which they are tried.
        self._grounds = [
            (fit, Patches(mosaic, cells, footprints, extents + 2 * metres, metres / 25))
            for fit, mosaic, cells, reaches in (
                (plane_from_terrain, heights.terrain, terrain, _GROUND_REACH_M[::2]),
                (plane_from_surface, heights.surface, surface, _GROUND_REACH_M[1:2]),
            )
            if mosaic and not heights.above_ground
            for metres in reaches
        ]

    def cut(self, rows: Ints) -> HeightChips:
        count = len(rows)
        chips = HeightChips(
            {v.name: np.zeros((count, *v.shape(self._with_margin)), v.dtype) for v in self._views},
            np.zeros((count, FEATURES), np.float32),
            np.full((count, len(MEASURES)), np.nan),
            np.zeros(count),
            np.zeros(count, np.int64),
        )
        for index, row in enumerate(rows):
            if (patch := self.roofs.cut(row)) is None:
                continue
            outline, axes = self._footprints.outlines[row], self._footprints.axes[row]
            ground, terrain = self._ground(row, outline)
            if form := describe_roof(patch, outline, axes, ground):
                chips.features[index], chips.measures[index] = form.features, form.measures
                chips.seen[index], chips.raster[index] = form.seen, patch.raster
                for view in self._views:
                    chips.views[view.name][index] = self._view(view, row, form, ground, terrain)
        for view, (_, filled) in self._views.items():
            if view.crop == "padded":
                pad(chips.views[view.name], filled[rows])
        return chips

    def _ground(self, row: int, outline: Any) -> tuple[Floats | None, Patch | None]:
        """The ground's plane, and the terrain model that it came from."""
        for fit, patches in self._grounds:
            if (plane := fit(patch := patches.cut(row), outline)) is not None:
                return plane, patch if fit is plane_from_terrain else None
        return np.zeros(3) if self._heights.above_ground else None, None

    def _view(
        self, view: View, row: int, form: RoofForm, ground: Floats | None, terrain: Patch | None
    ) -> Any:
        frames, shape = self._views[view][0], view.shape(self._with_margin)[:2]
        steps = frames.axes[row].T * view.grow / view.size
        middle = offsets_in_metres(frames.centre[row], self._footprints.centre[row])
        to_ground = np.column_stack([steps, middle - steps.sum(axis=1) * (shape[0] - 1) / 2])
        grid = (to_ground, shape, cv2.INTER_LINEAR)
        if view.layers == "relief":
            return form.surface.resample(relief(form), *grid, 0)
        rise = (
            np.array([0, 0, form.eaves - 3]) if ground is None else ground
        )  # One storey, at a guess.
        level = np.tensordot(rise[:2], ground_places(to_ground, shape), 1) + rise[2]
        if terrain:
            known = terrain.resample(terrain.heights, *grid, np.nan)
            level = np.where(np.isnan(known), level, known)
        above = form.surface.resample(form.surface.heights, *grid, np.nan) - level
        return np.nan_to_num(above).clip(0, 1000)[..., None]
