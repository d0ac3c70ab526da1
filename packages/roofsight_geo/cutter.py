"""Cut a square picture of each building out of a mosaic."""

import math
from collections.abc import Sequence
from os.path import dirname
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from roofsight_geo.cells import Cells, Pixels
from roofsight_geo.crs import Floats, Ints
from roofsight_geo.footprints import Footprints
from roofsight_geo.mosaic import Mosaic
from roofsight_geo.placement import place_chips
from roofsight_geo.radiometry import to_bytes

LEAST_SEEN = 0.25
"""Under this share of its footprint, a building cannot be judged."""
MOSTLY_SEEN = 0.9
_WHOLLY_SEEN = 0.995
_MOST_SAMPLES = 16


def colour_cells(mosaic: Mosaic, whites: Sequence[float]) -> Cells:
    """Pixels as RGBA bytes, in which a gap is all zeros."""

    def convert(index: int, values: Any) -> Pixels:
        colours = to_bytes(values, whites[index])
        return np.asarray(cv2.merge([*colours, np.full(colours.shape[1:], 255, np.uint8)]))

    return Cells(mosaic.rasters, convert, np.zeros(4, np.uint8))


class Cutter:
    """Cuts a square of ``side`` pixels from each footprint's rectangle, enlarged by ``scale``."""

    def __init__(
        self, mosaic: Mosaic, cells: Cells, footprints: Footprints, side: int, scale: float
    ) -> None:
        self.mosaic, self.cells, self.footprints = mosaic, cells, footprints
        self.side, self.scale = side, scale
        self.placements = place_chips(mosaic, footprints, scale)

    def cut(self, rows: Ints) -> tuple[Pixels, Floats, Ints]:
        """RGB chips with gaps in black, the share seen of each footprint, and its main raster."""
        pixels = np.zeros((len(rows), self.side, self.side, 3), np.uint8)
        seen, raster = np.zeros(len(rows)), np.zeros(len(rows), np.int64)
        for index, row in enumerate(rows):
            if pairs := self.placements.pairs_of(row):
                chip, seen[index], raster[index] = self._cut_one(row, pairs)
                cv2.cvtColor(chip, cv2.COLOR_RGBA2RGB, dst=pixels[index])
        return pixels, seen, raster

    def _cut_one(self, row: int, pairs: list[int]) -> tuple[Pixels, float, int]:
        chip = self._warp(pairs[:1])
        if chip[..., 3].min() == 255:
            return chip, 1.0, self.placements.raster[pairs[0]]

        inside = self._footprint_mask(row)
        covers = {pair: self._warp([pair])[..., 3][inside] / 255 for pair in pairs[1:]}
        covers = {pairs[0]: chip[..., 3][inside] / 255} | covers
        flights = (self._flight(pairs[start:], covers) for start in range(len(pairs)))
        whole = (
            f for f in flights if np.minimum(sum(covers[p] for p in f), 1).mean() >= _WHOLLY_SEEN
        )
        first = sorted(next(whole, pairs), key=lambda pair: -covers[pair].mean())
        if len(pairs) > 1:
            chip = self._stitch([*first, *(pair for pair in pairs if pair not in first)])
        return chip, float(chip[..., 3][inside].mean() / 255), self.placements.raster[first[0]]

    def _flight(self, pairs: list[int], covers: dict[int, Any]) -> list[int]:
        """The first raster and the tiles that adjoin it, as far as the footprint needs them."""

        def series(pair: int) -> tuple[int, str]:
            raster = self.placements.raster[pair]
            return self.mosaic.layout.lattice_of[raster], dirname(self.mosaic.rasters[raster].path)

        flight, covered = pairs[:1], covers[pairs[0]]
        for pair in pairs[1:]:
            if covered.mean() >= _WHOLLY_SEEN:
                break
            # Tiles of one folder and grid may overlap. Any others must only touch.
            adjoins = series(pair) == series(pairs[0]) or (covers[pair] * covered).mean() < 0.05
            if adjoins and covers[pair].mean() < _WHOLLY_SEEN:
                flight, covered = [*flight, pair], np.minimum(covered + covers[pair], 1)
        return flight

    def _stitch(self, pairs: list[int]) -> Pixels:
        """Fill each raster's gaps from those after it."""
        groups: dict[tuple[int, ...], list[int]] = {}
        for pair in pairs:
            raster, shrink = self.placements.raster[pair], self._shrink(pair)
            layout = self.mosaic.layout
            key = (layout.lattice_of[raster], shrink, *layout.corner[raster] % shrink)
            groups.setdefault(key, []).append(pair)
        chip = np.zeros((self.side, self.side, 4), np.float32)
        for group in groups.values():
            layer = self._warp(group)
            # Colours are already weighted by cover, so two halves of a seam add up to one.
            chip += layer * np.minimum(1, (255 - chip[..., 3:]) / np.maximum(layer[..., 3:], 1))
        return np.asarray(np.rint(chip).clip(0, 255), np.uint8)

    def _shrink(self, pair: int) -> int:
        """How much coarser than stored to read."""
        fineness = np.hypot(*self.placements.frame[pair, 1:].T) / self.side
        overviews = self.mosaic.rasters[self.placements.raster[pair]].overviews
        useful = max((f for f in overviews if 2 * f <= fineness.min()), default=1)
        # An enormous footprint is read coarsely, overviews or not, to bound its memory.
        bounded = 2 ** math.ceil(math.log2(max(fineness.max() / _MOST_SAMPLES, 1)))
        return int(max(useful, bounded))

    def _warp(self, pairs: list[int]) -> Pixels:
        """The chip from rasters that share a pixel grid, the first on top."""
        rasters, shrink = self.placements.raster[pairs], self._shrink(pairs[0])
        corners = self.mosaic.layout.corner[rasters]
        origin, across, down = self.placements.frame[pairs[0]] / shrink
        origin = origin - corners[0] / shrink
        low = np.floor(origin + np.minimum(across, 0) + np.minimum(down, 0)).astype(int) - 1
        high = np.ceil(origin + np.maximum(across, 0) + np.maximum(down, 0)).astype(int) + 1

        windows = (
            self.cells.window(raster, shrink, low - offset, high - low)
            for raster, offset in zip(rasters, (corners - corners[0]) // shrink, strict=True)
        )
        window = next(windows)
        for below in windows:
            window = np.where(window[..., 3:] > 0, window, below)

        # Several samples for each chip pixel, then their mean: fine ridges must not alias.
        samples = [max(1, math.ceil(math.hypot(*v) / self.side - 0.25)) for v in (across, down)]
        size = (samples[0] * self.side, samples[1] * self.side)
        across, down = across / size[0], down / size[1]
        matrix = np.column_stack([across, down, origin - low + (across + down) / 2 - 0.5])
        chip = cv2.warpAffine(window, matrix, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        return np.asarray(cv2.resize(chip, (self.side,) * 2, interpolation=cv2.INTER_AREA))

    def _footprint_mask(self, row: int) -> NDArray[np.bool_]:
        outline = outline_in_chip(self.footprints, row, self.scale, self.side)
        y, x = np.mgrid[: self.side, : self.side] + 0.5
        mask = shapely.contains_xy(outline, x, y)
        if not mask.any():  # A thin ring may hold no pixel's centre.
            mask = shapely.contains_xy(outline.buffer(1), x, y)
        return np.asarray(mask)


def outline_in_chip(footprints: Footprints, row: int, scale: float, side: int) -> Any:
    """A footprint in the pixels of its chip."""
    to_chip = np.linalg.inv(footprints.axes[row] * scale / side)
    return shapely.transform(footprints.outlines[row], lambda points: points @ to_chip + side / 2)
