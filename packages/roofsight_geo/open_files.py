"""Rasters that stay open between reads, for many threads."""

import threading
from typing import Any

import rasterio
from rasterio.windows import Window

from roofsight_geo.access import from_raster
from roofsight_geo.raster import Raster, read_pixels

_IDLE_FILES = 64


class OpenFiles:
    """GDAL allows one thread at a time on each handle, so each read borrows one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[tuple[str, Any]] = []

    def read(self, raster: Raster, window: Window, shrink: int = 1, average: bool = True) -> Any:
        """As ``read_pixels`` gives it."""

        def attempt() -> Any:
            with self._lock:
                slot = next((i for i, e in enumerate(self._idle) if e[0] == raster.path), None)
                dataset = None if slot is None else self._idle.pop(slot)[1]
            dataset = rasterio.open(raster.path) if dataset is None else dataset
            try:
                pixels = read_pixels(dataset, raster, window, shrink, average)
            except BaseException:
                dataset.close()  # After a failure, GDAL may hand out half-filled blocks.
                raise
            with self._lock:
                self._idle.append((raster.path, dataset))
                oldest = self._idle.pop(0)[1] if len(self._idle) > _IDLE_FILES else None
            if oldest is not None:
                oldest.close()
            return pixels

        return from_raster(raster.sources, attempt)

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()
