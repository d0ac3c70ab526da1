"""Decoded pieces of a mosaic, shared between threads so that each block is decoded once."""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from roofsight_core.memo import Memo
from roofsight_geo.access import DamagedRaster
from roofsight_geo.open_files import OpenFiles
from roofsight_geo.raster import Raster

Pixels = NDArray[Any]
_Key = tuple[int, int, int, int]

_CELL_PX = 256
_TALLEST_CELL_PX = 2048
_LEAST_SALVAGE_PX = 16
_CACHE_BYTES, _WIDE_PX = 128 << 20, 2048


class Cells:
    """``convert(raster's index, values)`` makes the pixels, and ``gap`` is one without data.

    If ``forgiving``, a block that cannot be decoded is a gap, and is listed in ``damage``.
    """

    def __init__(
        self,
        rasters: Sequence[Raster],
        convert: Callable[[int, Any], Pixels],
        gap: Pixels,
        forgiving: bool,
    ) -> None:
        self._rasters, self._convert, self._gap, self._forgiving = rasters, convert, gap, forgiving
        self.damage: dict[int, list[tuple[int, int, int, int]]] = {}
        """By raster, the left, top, right and bottom of each block."""
        self._shapes = [_cell_shape(raster) for raster in rasters]
        # Wide strips must stay at hand for a whole row of buildings.
        limit = _CACHE_BYTES * (3 if any(width > _WIDE_PX for _, width in self._shapes) else 1)
        self._decoded = Memo[_Key, Pixels](lambda pixels: pixels.nbytes, limit)
        self._files = OpenFiles()

    def close(self) -> None:
        self._files.close()

    def window(self, index: int, shrink: int, corner: Sequence[int], size: Sequence[int]) -> Pixels:
        """A window of one raster, in pixels ``shrink`` times coarser. Do not write to it."""
        return self.joined([index], shrink, [corner], size)

    def joined(
        self, indices: Sequence[int], shrink: int, corners: Sequence[Any], size: Sequence[int]
    ) -> Pixels:
        """One window over rasters that do not overlap, given by its corner in each."""
        width, height = size
        keys, places = [], []
        for index, (left, top) in zip(indices, corners, strict=True):
            raster, (rows, columns) = self._rasters[index], self._shapes[index]
            right = min(left + width, -(-raster.width // shrink))
            bottom = min(top + height, -(-raster.height // shrink))
            if right <= max(left, 0) or bottom <= max(top, 0):
                continue
            for row in range(max(top, 0) // rows, (bottom - 1) // rows + 1):
                for column in range(max(left, 0) // columns, (right - 1) // columns + 1):
                    keys.append((index, shrink, row, column))
                    places.append((left - column * columns, top - row * rows))
        pieces = [
            (max(-x, 0), max(-y, 0), cell[max(y, 0) : y + height, max(x, 0) : x + width])
            for (x, y), cell in zip(places, self._decoded.get(keys, self._decode), strict=True)
        ]
        if pieces and pieces[0][2].shape[:2] == (height, width):
            return pieces[0][2]
        result = np.full((height, width, *self._gap.shape), self._gap.flat[0])
        for x, y, piece in pieces:
            result[y : y + piece.shape[0], x : x + piece.shape[1]] = piece
        return result

    def _decode(self, key: _Key) -> Pixels:
        index, shrink, row, column = key
        raster = self._rasters[index]
        rows, columns = (side * shrink for side in self._shapes[index])
        left, top = column * columns, row * rows
        width, height = min(columns, raster.width - left), min(rows, raster.height - top)
        # Heights are averaged here, once their gaps are known: GDAL would average an undeclared
        # nodata value into them.
        own = 1 if self._gap.dtype == np.uint8 else math.gcd(shrink, 4)
        window = Window(left, top, width, height)
        try:
            pixels = self._read(index, window, shrink // own)
        except DamagedRaster:
            if not self._forgiving:
                raise
            pixels = self._salvage(index, window, shrink // own)
        return pixels if own == 1 else _mean_of_blocks(pixels, own)

    def _read(self, index: int, window: Window, shrink: int) -> Pixels:
        is_colour = self._gap.dtype == np.uint8
        values, valid = self._files.read(self._rasters[index], window, shrink, is_colour)
        pixels = self._convert(index, values)
        if valid is not None and not valid.all():
            pixels[~valid] = self._gap
        return pixels

    def _salvage(self, index: int, window: Window, shrink: int) -> Pixels:
        """Read block by block, so that a damaged one costs no more than itself."""
        rows, columns = (
            math.ceil(max(side, _LEAST_SALVAGE_PX) / shrink) * shrink
            for side in self._rasters[index].block
        )
        shape = (math.ceil(window.height / shrink), math.ceil(window.width / shrink))
        pixels = np.full((*shape, *self._gap.shape), self._gap.flat[0])
        for y, x in product(range(0, window.height, rows), range(0, window.width, columns)):
            left, top = window.col_off + x, window.row_off + y
            width, height = min(columns, window.width - x), min(rows, window.height - y)
            try:
                block = self._read(index, Window(left, top, width, height), shrink)
            except DamagedRaster:
                self.damage.setdefault(index, []).append((left, top, left + width, top + height))
            else:
                pixels[y // shrink :, x // shrink :][: block.shape[0], : block.shape[1]] = block
        return pixels


def _cell_shape(raster: Raster) -> tuple[int, int]:
    """Whole blocks, and few of them: scattered houses must not decode the fields between."""
    rows, columns = raster.block
    columns *= max(1, _CELL_PX // columns)
    wanted = max(16, min(_CELL_PX, _CELL_PX**2 // columns))
    return min(rows * max(1, wanted // rows), _TALLEST_CELL_PX), columns


def _mean_of_blocks(heights: Pixels, side: int) -> Pixels:
    padded = np.pad(
        heights, [(0, -length % side) for length in heights.shape], constant_values=np.nan
    )
    blocks = padded.reshape(len(padded) // side, side, -1, side)
    count = np.isfinite(blocks).sum(axis=(1, 3))
    return np.where(
        count > 0, np.nansum(blocks, axis=(1, 3), dtype=float) / count.clip(1), np.nan
    ).astype(np.float32)
