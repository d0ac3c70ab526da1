"""Decoded pieces of a mosaic, shared between threads so that each block is decoded once."""

import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.windows import Window

from roofsight_geo.crs import Ints
from roofsight_geo.raster import Raster, read_pixels, reading

Pixels = NDArray[Any]

_CELL_PX = 512
_TALLEST_CELL_PX = 2048
_CACHE_BYTES = 384 << 20
_IDLE_FILES = 64


class Cells:
    """``convert(raster's index, values)`` makes the pixels, and ``gap`` is one without data."""

    def __init__(
        self, rasters: Sequence[Raster], convert: Callable[[int, Any], Pixels], gap: Pixels
    ) -> None:
        self._rasters, self._convert, self._gap = rasters, convert, gap
        self._shapes = [_cell_shape(raster) for raster in rasters]
        self._lock = threading.Lock()
        self._cache: OrderedDict[tuple[int, int, int, int], Future[Pixels]] = OrderedDict()
        self._sizes: dict[tuple[int, int, int, int], int] = {}
        self._held = 0
        self._idle: list[tuple[int, Any]] = []

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()

    def window(self, index: int, shrink: int, corner: Ints, size: Ints) -> Pixels:
        """A window of one raster, in pixels ``shrink`` times coarser. Do not write to it."""
        raster, (rows, columns) = self._rasters[index], self._shapes[index]
        (left, top), (width, height) = corner.tolist(), size.tolist()
        right = min(left + width, math.ceil(raster.width / shrink))
        bottom = min(top + height, math.ceil(raster.height / shrink))
        result = np.full((height, width, *self._gap.shape), self._gap.flat[0])
        if right <= max(left, 0) or bottom <= max(top, 0):
            return result
        for row in range(max(top, 0) // rows, (bottom - 1) // rows + 1):
            for column in range(max(left, 0) // columns, (right - 1) // columns + 1):
                cell = self._cell((index, shrink, row, column))
                x, y = left - column * columns, top - row * rows
                piece = cell[max(y, 0) : y + height, max(x, 0) : x + width]
                if piece.shape == result.shape:
                    return piece
                x, y = max(-x, 0), max(-y, 0)
                result[y : y + piece.shape[0], x : x + piece.shape[1]] = piece
        return result

    def _cell(self, key: tuple[int, int, int, int]) -> Pixels:
        with self._lock:
            mine = key not in self._cache
            if mine:
                self._cache[key] = Future()
            self._cache.move_to_end(key)
            cell = self._cache[key]
        if mine:
            try:
                pixels = self._decode(*key)
            except BaseException as error:
                cell.set_exception(error)  # Other threads are waiting for this cell.
                raise
            cell.set_result(pixels)
            self._account(key, pixels)
        return cell.result()

    def _account(self, key: tuple[int, int, int, int], pixels: Pixels) -> None:
        with self._lock:
            if key in self._cache and key not in self._sizes:
                self._sizes[key] = pixels.nbytes
                self._held += pixels.nbytes
            while self._held > _CACHE_BYTES:
                self._held -= self._sizes.pop(self._cache.popitem(last=False)[0], 0)

    def _decode(self, index: int, shrink: int, row: int, column: int) -> Pixels:
        raster = self._rasters[index]
        rows, columns = (side * shrink for side in self._shapes[index])
        left, top = column * columns, row * rows
        width, height = min(columns, raster.width - left), min(rows, raster.height - top)
        # Heights are averaged here, once their gaps are known: GDAL would average an undeclared
        # nodata value into them.
        is_colour = self._gap.dtype == np.uint8
        window, own = Window(left, top, width, height), 1 if is_colour else math.gcd(shrink, 4)
        with reading(raster.path), self._dataset(index) as dataset:
            values, valid = read_pixels(dataset, raster, window, shrink // own, is_colour)
        pixels = self._convert(index, values)
        if valid is not None and not valid.all():
            pixels[~valid] = self._gap
        return pixels if own == 1 else _mean_of_blocks(pixels, own)

    @contextmanager
    def _dataset(self, index: int) -> Iterator[Any]:
        """Borrow an open file: GDAL allows one thread at a time on each."""
        with self._lock:
            slot = next((i for i, (owner, _) in enumerate(self._idle) if owner == index), None)
            dataset = None if slot is None else self._idle.pop(slot)[1]
        if dataset is None:
            dataset = rasterio.open(self._rasters[index].path)
        try:
            yield dataset
        finally:
            with self._lock:
                self._idle.append((index, dataset))
                if len(self._idle) > _IDLE_FILES:
                    self._idle.pop(0)[1].close()


def _cell_shape(raster: Raster) -> tuple[int, int]:
    """Whole blocks, about half a megapixel of them at most."""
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
