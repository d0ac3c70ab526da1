"""Cut a square picture of each building out of a mosaic."""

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
from roofsight_geo.mosaic import Mosaic, groups_of
from roofsight_geo.placement import Placements, place_chips
from roofsight_geo.radiometry import to_bytes

LEAST_SEEN = 0.25
"""Under this share of its footprint, a building cannot be judged."""
MOSTLY_SEEN = 0.9
_WHOLLY_SEEN = 0.995
_MOST_SAMPLES, _MOST_STRIP_PX = 16, 20_000_000
_BILINEAR = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


def colour_cells(mosaic: Mosaic, whites: Sequence[float], forgiving: bool) -> Cells:
    """Pixels as RGBA bytes, in which a gap is all zeros."""

    def convert(index: int, values: Any) -> Pixels:
        colours = to_bytes(values, whites[index])
        return np.asarray(cv2.merge([*colours, np.full(colours.shape[1:], 255, np.uint8)]))

    return Cells(mosaic.rasters, convert, np.zeros(4, np.uint8), forgiving)


class Cutter:
    """Cuts a square of ``side`` pixels from each footprint's rectangle, enlarged by ``scale``."""

    def __init__(
        self, mosaic: Mosaic, cells: Cells, footprints: Footprints, side: int, scale: float
    ) -> None:
        self.mosaic, self.cells, self.footprints = mosaic, cells, footprints
        self.side, self.scale = side, scale
        self.placements = placements = place_chips(mosaic, footprints, scale)

        # All the arithmetic is done here at once, which leaves two OpenCV calls for each chip.
        raster, layout = placements.raster, mosaic.layout
        shrink = _shrinks(mosaic, placements, side)
        frame, low, high = placements.bounds(shrink, layout.corner[raster])
        low, high = np.floor(low).astype(int) - 1, np.ceil(high).astype(int) + 1
        # Several samples for each chip pixel, then their mean: fine ridges must not alias.
        samples = np.ceil(np.linalg.norm(frame[:, 1:], axis=2) / side - 0.25).clip(1) * side
        steps = frame[:, 1:] / samples[..., None]
        start = frame[:, 0] - low + steps.sum(axis=1) / 2 - 0.5
        self._matrix = np.stack([steps[:, 0], steps[:, 1], start], axis=2)
        self._raster, self._shrink = raster.tolist(), shrink.tolist()
        self._low, self._span = low.tolist(), (high - low).tolist()
        self._samples = samples.astype(int).tolist()

        first = placements.building.searchsorted(np.arange(len(footprints) + 1))
        self._first, own = first.tolist(), first[placements.building]
        # Tiles that only adjoin on one pixel grid are one picture, with no flights to tell apart.
        corner = layout.corner[raster]
        stray = layout.overlapped[raster] | (shrink != shrink[own])
        stray |= layout.lattice_of[raster] != layout.lattice_of[raster[own]]
        stray |= ((corner - corner[own]) % shrink[:, None]).any(axis=1)
        self._joins = (np.bincount(placements.building, stray, len(footprints)) == 0).tolist()
        self._corner = (low[own] - (corner - corner[own]) // shrink[:, None]).tolist()
        middle = placements.frame[:, 0] + placements.frame[:, 1:].sum(axis=1) / 2 - corner
        central = ((middle >= 0) & (middle < layout.size[raster])).all(axis=1)
        self._central = np.zeros(len(footprints), np.int64)
        self._central[placements.building[central]] = raster[central]

    def cut(self, rows: Ints) -> tuple[Pixels, Floats, Ints]:
        """RGB chips with gaps in black, the share seen of each footprint, and its main raster."""
        chips = np.zeros((len(rows), self.side, self.side, 4), np.uint8)
        seen, raster = np.zeros(len(rows)), self._central[rows]
        for index, row in enumerate(rows.tolist()):
            start, end = self._first[row : row + 2]
            if start < end:
                if not self._joins[row]:
                    end, raster[index] = start + 1, self._raster[start]
                self._join(start, end, chips[index])
        # Alpha is the last byte, so as one number the least pixel has the least alpha.
        whole = chips.view("<u4").min(axis=(1, 2, 3), initial=2**32 - 1) >> 24 == 255
        seen[whole] = 1
        for index in np.flatnonzero(~whole).tolist():
            if pairs := self.placements.pairs_of(rows[index]):
                chips[index], seen[index], raster[index] = self._cut_gapped(rows[index], pairs)
        colours = cv2.cvtColor(chips.reshape(-1, self.side, 4), cv2.COLOR_RGBA2RGB)
        return colours.reshape(*chips.shape[:3], 3), seen, raster

    def cut_ground(self, row: int) -> Pixels:
        """An RGBA chip in which each pixel is from the last raster that shows it."""
        chip = np.zeros((self.side, self.side, 4), np.uint8)
        start, end = self._first[row : row + 2]
        if start == end:
            return chip
        if self._joins[row]:
            return self._join(start, end, chip)
        return self._stitch(list(range(start, end)), {})

    def _join(self, start: int, end: int, chip: Pixels) -> Pixels:
        rasters, corners = self._raster[start:end], self._corner[start:end]
        window = self.cells.joined(rasters, self._shrink[start], corners, self._span[start])
        return self._resample(window, start, chip)

    def _cut_gapped(self, row: int, pairs: list[int]) -> tuple[Pixels, float, int]:
        chip = self._warp(pairs[:1])
        inside = self._footprint_mask(row)
        alone = {pairs[0]: chip} | {pair: self._warp([pair]) for pair in pairs[1:]}
        covers = {pair: each[..., 3][inside] / 255 for pair, each in alone.items()}
        flights = (self._flight(pairs[start:], covers) for start in range(len(pairs)))
        whole = (
            f for f in flights if np.minimum(sum(covers[p] for p in f), 1).mean() >= _WHOLLY_SEEN
        )
        first = sorted(next(whole, pairs), key=lambda pair: -covers[pair].mean())
        if len(pairs) > 1:
            chip = self._stitch([*first, *(pair for pair in pairs if pair not in first)], alone)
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

    def _stitch(self, pairs: list[int], alone: dict[int, Pixels]) -> Pixels:
        """Fill each raster's gaps from those after it."""
        groups: dict[tuple[int, ...], list[int]] = {}
        for pair in pairs:
            raster, shrink = self._raster[pair], self._shrink[pair]
            layout = self.mosaic.layout
            key = (layout.lattice_of[raster], shrink, *layout.corner[raster] % shrink)
            groups.setdefault(key, []).append(pair)
        chip = np.zeros((self.side, self.side, 4), np.float32)
        for group in groups.values():
            layer = alone[group[0]] if len(group) == 1 and alone else self._warp(group)
            # Colours are already weighted by cover, so two halves of a seam add up to one.
            chip += layer * np.minimum(1, (255 - chip[..., 3:]) / np.maximum(layer[..., 3:], 1))
        return np.asarray(np.rint(chip).clip(0, 255), np.uint8)

    def _warp(self, pairs: list[int]) -> Pixels:
        """The chip from rasters that share a pixel grid, the first on top."""
        rasters, shrink = self.placements.raster[pairs], self._shrink[pairs[0]]
        corners = self.mosaic.layout.corner[rasters]
        lows = (self._low[pairs[0]] - (corners - corners[0]) // shrink).tolist()
        window, *others = (
            self.cells.window(raster, shrink, low, self._span[pairs[0]])
            for raster, low in zip(rasters, lows, strict=True)
        )
        for below in others:
            window = np.where(window[..., 3:] > 0, window, below)
        return self._resample(window, pairs[0], np.empty((self.side, self.side, 4), np.uint8))

    def _resample(self, window: Pixels, pair: int, chip: Pixels) -> Pixels:
        fine = cv2.warpAffine(window, self._matrix[pair], self._samples[pair], flags=_BILINEAR)
        cv2.resize(fine, chip.shape[:2], chip, interpolation=cv2.INTER_AREA)
        return chip

    def _footprint_mask(self, row: int) -> NDArray[np.bool_]:
        outline = outline_in_chip(self.footprints, row, self.scale, self.side)
        y, x = np.mgrid[: self.side, : self.side] + 0.5
        mask = shapely.contains_xy(outline, x, y)
        if not mask.any():  # A thin ring may hold no pixel's centre.
            mask = shapely.contains_xy(outline.buffer(1), x, y)
        return np.asarray(mask)


def _shrinks(mosaic: Mosaic, placements: Placements, side: int) -> Ints:
    """How much coarser than stored to read each pair."""
    fineness = np.linalg.norm(placements.frame[:, 1:], axis=2) / side
    # An enormous footprint is read coarsely, overviews or not, to bound its memory.
    shrink = 2 ** np.ceil(np.log2((fineness.max(axis=1) / _MOST_SAMPLES).clip(1))).astype(int)
    for pairs in groups_of(placements.raster):
        raster = mosaic.rasters[placements.raster[pairs[0]]]
        # Strips are decoded whole, so a tall chip of a wide file is read as coarsely as it allows.
        excess = (
            np.abs(placements.frame[pairs, 1:, 1]).sum(axis=1) * raster.block[1] / _MOST_STRIP_PX
        )
        wanted, spare = (
            np.ceil(np.log2(excess.clip(1)) / 2),
            np.log2(fineness[pairs].min(axis=1).clip(1)),
        )
        shrink[pairs] = shrink[pairs].clip(2 ** np.minimum(wanted, spare).astype(int))
        for factor in raster.overviews:
            useful = pairs[2 * factor <= fineness[pairs].min(axis=1)]
            shrink[useful] = shrink[useful].clip(factor)
    return np.asarray(shrink)


def outline_in_chip(footprints: Footprints, row: int, scale: float, side: int) -> Any:
    """A footprint in the pixels of its chip."""
    to_chip = np.linalg.inv(footprints.axes[row] * scale / side)
    return shapely.transform(footprints.outlines[row], lambda points: points @ to_chip + side / 2)
