"""Heights around each building, on the raster's own grid: resampling would turn steps to slopes."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import shapely

from roofsight_geo.cells import Cells, Pixels
from roofsight_geo.crs import Floats
from roofsight_geo.footprints import Footprints
from roofsight_geo.height_units import metres_per_unit
from roofsight_geo.mosaic import Mosaic
from roofsight_geo.placement import place_chips

_LOWEST_M, _HIGHEST_M = -500, 9000
_MOST_PX = 768


@dataclass(frozen=True)
class Patch:
    heights: Pixels
    """Metres, with NaN for gaps."""
    to_ground: Floats
    """(2, 3): from a pixel's column and row to metres east and north of the building's centre."""
    raster: int

    @property
    def pixel_m(self) -> float:
        (a, b, _), (d, e, _) = self.to_ground.tolist()
        return math.sqrt(abs(a * e - b * d))

    def places(self) -> Floats:
        """Each pixel's centre on the ground, shaped (2, rows, columns)."""
        return ground_places(self.to_ground, self.heights.shape)

    def resample(
        self, layer: Any, to_ground: Floats, shape: tuple[int, ...], how: int, gap: Any
    ) -> Any:
        """One of this patch's layers on another grid."""
        inverse = cv2.invertAffineTransform(self.to_ground)
        matrix = inverse[:, :2] @ to_ground
        matrix[:, 2] += inverse[:, 2]
        return cv2.warpAffine(
            layer, matrix, shape[::-1], flags=how | cv2.WARP_INVERSE_MAP, borderValue=gap
        )


def ground_places(to_ground: Floats, shape: tuple[int, ...]) -> Floats:
    across, down, start = to_ground.T[:, :, None, None]
    return np.asarray(across * np.arange(shape[1]) + down * np.arange(shape[0])[:, None] + start)


def within(outline: Any, x: Floats, y: Floats) -> Any:
    """Which points an outline holds. Only those inside its bounds take the dear test."""
    west, south, east, north = outline.bounds
    inside = (x > west) & (x < east) & (y > south) & (y < north)
    inside[inside] = shapely.contains_xy(outline, x[inside], y[inside])
    return inside


def height_cells(mosaic: Mosaic, units: str | None, forgiving: bool) -> Cells:
    rasters = mosaic.rasters
    kinds = {(r.unit, r.crs): r.path for r in rasters}
    factors = {
        (unit, crs): metres_per_unit(units or unit, crs, path)
        for (unit, crs), path in kinds.items()
    }

    def convert(index: int, values: Any) -> Pixels:
        raster = rasters[index]
        metres = (values[0].astype(float) * raster.scale + raster.offset) * factors[
            raster.unit, raster.crs
        ]
        # A nodata value that the file forgot to declare, such as -9999, is no height.
        return np.where((metres > _LOWEST_M) & (metres < _HIGHEST_M), metres, np.nan).astype(
            np.float32
        )

    return Cells(rasters, convert, np.array(np.nan, np.float32), forgiving)


class Patches:
    """North-up patches of ``sides`` (n, 2) metres, with pixels no finer than about ``finest_m``."""

    def __init__(
        self, mosaic: Mosaic, cells: Cells, footprints: Footprints, sides: Floats, finest_m: float
    ) -> None:
        self._mosaic, self._cells, self._extents = mosaic, cells, footprints.extents()
        self.placements = placements = place_chips(mosaic, footprints.upright(sides), 1.0)
        sides = sides[placements.building]
        pixel_m = sides[:, 0] / np.linalg.norm(placements.frame[:, 1], axis=1)
        wanted = np.maximum(finest_m * 1.01, sides.max(axis=1) / _MOST_PX * 2) / pixel_m
        self._shrink = 2 ** np.log2(wanted.clip(1)).astype(int)
        frame, low, high = placements.bounds(self._shrink, mosaic.layout.corner[placements.raster])
        self._low, high = np.floor(low).astype(int), np.ceil(high).astype(int)
        self._span = high - self._low
        linear = (sides * (1, -1))[..., None] * np.linalg.inv(frame[:, 1:].transpose(0, 2, 1))
        start = linear @ (self._low + 0.5 - frame[:, 0])[..., None]
        self._to_ground = np.concatenate([linear, start + (sides * (-0.5, 0.5))[..., None]], axis=2)

    def cut(self, row: int) -> Patch | None:
        """On the grid of the last rasters that cover the building, with gaps filled from others."""
        grids: dict[int, list[Patch]] = {}
        for pair in self.placements.pairs_of(row):
            patch = self._read(pair)
            if not grids and not np.isnan(patch.heights).any():
                return patch
            grids.setdefault(self._mosaic.layout.lattice_of[patch.raster], []).append(patch)

        if sum(map(len, grids.values())) == 1:
            return patch

        def cover(patch: Patch) -> float:
            near = (
                (self._extents[row] / 2 + patch.pixel_m >= np.abs(patch.places()).T).all(axis=-1).T
            )
            return float(np.mean(~np.isnan(patch.heights[near])))

        def merged(patches: list[Patch], how: int) -> Patch:
            main = next((p for p in patches if cover(p) > 0.9), None) or max(patches, key=cover)
            heights = main.heights
            for other in patches:
                filler = other.resample(other.heights, main.to_ground, heights.shape, how, math.nan)
                heights = np.where(np.isnan(heights), filler, heights)
            return Patch(heights, main.to_ground, main.raster)

        stitched = [merged(tiles, cv2.INTER_NEAREST) for tiles in grids.values()]
        return (
            merged(stitched, cv2.INTER_LINEAR) if len(stitched) > 1 else next(iter(stitched), None)
        )

    def _read(self, pair: int) -> Patch:
        raster, shrink = int(self.placements.raster[pair]), int(self._shrink[pair])
        heights = self._cells.window(
            raster, shrink, self._low[pair].tolist(), self._span[pair].tolist()
        )
        return Patch(heights, self._to_ground[pair], raster)
