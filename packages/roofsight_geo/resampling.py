"""Read rasters at scattered points, or onto a north-up grid of our own."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import rasterio
import rasterio.warp
from numpy.typing import NDArray
from rasterio.enums import Resampling
from rasterio.transform import from_origin
from rasterio.windows import Window

from roofsight_core.errors import InputError
from roofsight_geo.access import Result, from_raster
from roofsight_geo.crs import Floats, is_in_degrees, reproject, unwrap
from roofsight_geo.mosaic import Mosaic, groups_of
from roofsight_geo.raster import Raster, read_pixels

_WINDOW_PX = 1024
_STEPS = np.linspace(0, 1, 5)
_LATTICE = np.stack(np.meshgrid(_STEPS, _STEPS), axis=-1).reshape(-1, 2)


@dataclass(frozen=True)
class Grid:
    crs: Any
    west: float
    north: float
    cell_m: float
    shape: tuple[int, int]

    @property
    def transform(self) -> Any:
        return from_origin(self.west, self.north, self.cell_m, self.cell_m)

    def at(self, values: NDArray[Any], points: Floats) -> Floats:
        """The values under points in the grid's system, and NaN off the grid."""
        cells = np.floor((points - (self.west, self.north)) * (1, -1) / self.cell_m)
        inside = ((cells >= 0) & (cells < self.shape[::-1])).all(axis=1)
        found = np.full(len(points), np.nan)
        found[inside] = values[*cells[inside, ::-1].astype(int).T]
        return found


def require_placed(mosaic: Mosaic) -> None:
    for raster, name in zip(mosaic.rasters, mosaic.names, strict=True):
        if raster.crs is None:
            raise InputError(f"{name} has no usable CRS or position. Give it with --assume-crs.")


def raster_bounds(mosaic: Mosaic, crs: Any) -> Floats:
    """West, south, east and north of each raster, in another system."""
    bounds = []
    for raster in mosaic.rasters:
        own = np.column_stack(raster.transform @ (_LATTICE * (raster.width, raster.height)).T)
        points = reproject(own, raster.crs, crs)
        bounds.append([*np.fmin.reduce(points), *np.fmax.reduce(points)])
    return np.array(bounds)


def _read(raster: Raster, read: Callable[[Any], Result]) -> Result:
    def attempt() -> Result:
        with rasterio.open(raster.path) as dataset:
            return read(dataset)

    return from_raster(raster.sources, attempt)


def _pixels(raster: Raster, points: Floats) -> Floats:
    """Columns and rows of points in the raster's system."""
    if is_in_degrees(raster.crs):
        points = unwrap(points, (raster.transform @ (raster.width / 2, raster.height / 2))[0])
    return np.column_stack(~raster.transform @ points.T)


def _window(raster: Raster, pixels: Floats, margin: int = 0) -> Window | None:
    size = (raster.width, raster.height)
    start = np.clip(np.floor(pixels.min(axis=0)) - margin, 0, size).astype(int)
    end = np.clip(np.floor(pixels.max(axis=0)) + 1 + margin, 0, size).astype(int)
    return Window(*start.tolist(), *(end - start).tolist()) if (end > start).all() else None


def sample(mosaic: Mosaic, points: Floats, crs: Any) -> tuple[Floats, NDArray[np.int32]]:
    """The first band at each point, and which raster holds the point (or -1). A gap is NaN."""
    values, holder = np.full(len(points), np.nan), np.full(len(points), -1, np.int32)
    projected: dict[str | None, tuple[Floats, NDArray[Any], Floats]] = {}
    for index, raster in enumerate(mosaic.rasters):
        if raster.crs not in projected:
            own = reproject(points, crs, raster.crs)
            order = np.argsort(own[:, 1]) if len(mosaic.rasters) > 1 else np.arange(len(own))
            projected[raster.crs] = own, order, own[order, 1]
        own, rows, northings = projected[raster.crs]
        if len(mosaic.rasters) > 1:  # Each of many tiles looks only at its own strip of points.
            _, edges = raster.transform @ (_LATTICE * (raster.width, raster.height)).T
            first = np.searchsorted(northings, edges.min())
            rows = rows[first : np.searchsorted(northings, edges.max(), "right")]
        pixels = _pixels(raster, own[rows])
        inside = ((pixels >= 0) & (pixels < (raster.width, raster.height))).all(axis=1)
        rows, found = rows[inside], _read_at(raster, pixels[inside].astype(np.int64))
        taken = np.isfinite(found) | np.isnan(values[rows])
        values[rows[taken]], holder[rows[taken]] = found[taken], index
    return values, holder


def _read_at(raster: Raster, pixels: NDArray[Any]) -> Floats:
    found = np.full(len(pixels), np.nan)
    if not len(pixels):
        return found
    windows = pixels[:, 1] // _WINDOW_PX * raster.width + pixels[:, 0] // _WINDOW_PX

    def gather(dataset: Any) -> None:
        for rows in groups_of(windows):
            window = _window(raster, pixels[rows])
            assert window
            values, valid = read_pixels(dataset, replace(raster, palette=None), window)
            x, y = (pixels[rows] - (window.col_off, window.row_off)).T
            found[rows] = np.where(True if valid is None else valid[y, x], values[0, y, x], np.nan)

    _read(raster, gather)
    return np.asarray(found * raster.scale + raster.offset)


def paint(raster: Raster, grid: Grid, canvas: NDArray[np.float32], scale: float = 1) -> None:
    """Draw a raster's bands, times ``scale``, over a canvas (bands, rows, columns). Gaps stay."""
    corners = np.column_stack(grid.transform @ (_LATTICE * grid.shape[::-1]).T)
    pixels = _pixels(raster, reproject(corners, grid.crs, raster.crs))
    shrink = max(math.floor(grid.cell_m / raster.resolution_m() + 0.01), 1)
    pixels = pixels[np.isfinite(pixels).all(axis=1)]
    if not len(pixels) or (window := _window(raster, pixels, 2 * shrink)) is None:
        return
    values, valid = _read(raster, lambda dataset: read_pixels(dataset, raster, window, shrink))
    origin = raster.transform @ rasterio.Affine.translation(window.col_off, window.row_off)
    step = rasterio.Affine.scale(window.width / values.shape[2], window.height / values.shape[1])
    source = values.astype(np.float32) * np.float32(scale)
    if valid is not None:
        source[:, ~valid] = np.nan
    rasterio.warp.reproject(
        source,
        canvas,
        src_transform=origin @ step,
        src_crs=raster.crs,
        src_nodata=np.nan,
        dst_transform=grid.transform,
        dst_crs=grid.crs,
        dst_nodata=np.nan,
        init_dest_nodata=False,
        resampling=Resampling.bilinear,
    )
