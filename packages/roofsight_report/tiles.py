"""Imagery as a pyramid of tiles, small enough to embed in a page."""

import base64
import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from roofsight_core.errors import InputError
from roofsight_core.machine import core_count
from roofsight_core.progress import note, progress_bar
from roofsight_geo.crs import Floats
from roofsight_geo.mosaic import Mosaic
from roofsight_geo.raster import quiet_about_georeferencing
from roofsight_geo.resampling import Grid, paint, raster_bounds, require_placed

TILE_PX = 512
_CONTEXT_TILES = 64
_AROUND_M = 15
_QUALITY = 78
Key = tuple[int, int]
Pixels = NDArray[np.uint8]


def tile_imagery(mosaic: Mosaic, crs: Any, points: Floats, megapixels: float) -> dict[str, Any]:
    """Tiles on the plane ``crs``, where zoom z has pixels of 2 ** -z metres.

    The whole area gets a coarse pyramid, and the ground about the ``points`` a finer one.
    """
    require_placed(mosaic)
    for raster, name in zip(mosaic.rasters, mosaic.names, strict=True):
        if not raster.bands:
            raise InputError(f"{name} has no red, green and blue. Number them with --bands.")
    bounds = raster_bounds(mosaic, crs)
    tree, whites = shapely.STRtree(shapely.box(*bounds.T)), mosaic.whites({})
    points = points[np.unique(tree.query(shapely.points(points))[0])]
    if not len(points):
        raise InputError(
            f"{mosaic.names[0]} shows none of the buildings. Check the imagery and its CRS."
        )
    corners = np.concatenate(
        [
            points + np.array([x, y])
            for x in (-_AROUND_M, _AROUND_M)
            for y in (-_AROUND_M, _AROUND_M)
        ]
    )
    finest = math.ceil(-math.log2(min(r.resolution_m() for r in mosaic.rasters)) - 0.25)
    top = finest
    while len(near := _keys(corners, top)) > max(megapixels * 1e6 / TILE_PX**2, 4):
        top -= 1
    if top < finest:
        note(f"The imagery is embedded at {2.0**-top:g} m a pixel. Raise --megapixels for more.")
    margin = 0.4 * np.ptp(points, axis=0).max() + 200
    low = np.fmax(points.min(axis=0) - margin, np.fmin.reduce(bounds[:, :2]))
    high = np.fmin(points.max(axis=0) + margin, np.fmax.reduce(bounds[:, 2:]))
    wide = top
    while np.prod((high - low) / _side_m(wide) + 1) > _CONTEXT_TILES:
        wide -= 1
    (left, upper), (right, lower) = np.floor(
        np.array([low, high]) * (1, -1) / _side_m(wide)
    ).astype(int)
    area = [(x, y) for x in range(left, right + 1) for y in range(lower, upper + 1)]

    def draw(zoom: int, key: Key) -> Pixels:
        side = _side_m(zoom)
        grid = Grid(crs, key[0] * side, -key[1] * side, 2.0**-zoom, (TILE_PX, TILE_PX))
        canvas = np.full((3, TILE_PX, TILE_PX), np.nan, np.float32)
        box = shapely.box(grid.west, grid.north - side, grid.west + side, grid.north)
        for index in np.sort(tree.query(box)):
            paint(mosaic.rasters[index], grid, canvas, 255 / whites[index])
        layers = [*np.nan_to_num(canvas[::-1]).clip(0, 255), np.isfinite(canvas[0]) * 255]
        return np.stack([layer.astype(np.uint8) for layer in layers], axis=-1)

    pyramids = [(wide, wide - 4, area), *[(top, wide + 1, near)] * (top > wide)]
    return {
        "pixel_m": 2.0**-top,
        "pyramids": [
            {"top": high, "bottom": low, "tiles": _pyramid(draw, high, low, keys)}
            for high, low, keys in pyramids
        ],
    }


def _side_m(zoom: int) -> float:
    return float(TILE_PX * 2.0**-zoom)


def _keys(points: Floats, zoom: int) -> list[Key]:
    cells = np.unique(np.floor(points / _side_m(zoom) * (1, -1)) @ np.array([1j, 1]))
    return [(int(cell.imag), int(cell.real)) for cell in cells]


def _pyramid(draw: Any, top: int, bottom: int, keys: list[Key]) -> dict[str, str]:
    """The top level is read from the rasters, and each one below is made from the last."""
    tiles: dict[str, str] = {}
    level: dict[Key, Pixels] = {}
    half = TILE_PX // 2
    with (
        quiet_about_georeferencing(),  # rasterio's own silencing does not hold across threads.
        ThreadPoolExecutor(core_count()) as pool,
        progress_bar("Imagery", len(keys), "tiles") as bar,
    ):
        for zoom in range(top, bottom - 1, -1):

            def make(key: Key, zoom: int = zoom, level: dict[Key, Pixels] = level) -> Any:
                pixels = level.pop(key) if zoom < top else draw(zoom, key)
                return (_encoded(pixels), _halved(pixels)) if pixels[..., 3].any() else None

            level = {}
            for (x, y), made in zip(keys, pool.map(make, keys), strict=True):
                bar.update(zoom == top)
                if made:
                    tiles[f"{zoom}/{x}/{y}"], small = made
                    blank = np.zeros((TILE_PX, TILE_PX, 4), np.uint8)
                    parent = level.setdefault((x // 2, y // 2), blank)
                    parent[y % 2 * half :, x % 2 * half :][:half, :half] = small
            keys = list(level)
    return tiles


def _halved(pixels: Pixels) -> Pixels:
    small = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    small[small[..., 3] < 255] = 0  # Gaps are black, and would darken the edge.
    return np.asarray(small, np.uint8)


def _encoded(pixels: Pixels) -> str:
    """JPEG is far quicker to write, but has no transparency."""
    if pixels[..., 3].all():
        kind, options, pixels = "jpeg", [cv2.IMWRITE_JPEG_QUALITY, _QUALITY], pixels[..., :3]
    else:
        kind, options = "webp", [cv2.IMWRITE_WEBP_QUALITY, _QUALITY]
    data = cv2.imencode(f".{kind}", pixels, options)[1]
    return f"data:image/{kind};base64,{base64.b64encode(data.tobytes()).decode()}"
