"""Small rasters and footprints, made by code."""

import cv2
import geopandas as gpd
import numpy as np
import rasterio
import shapely
from rasterio.transform import from_origin

from roofsight_geo.footprints import measure_footprints
from roofsight_geo.rasters import RasterOptions, open_rasters
from roofsight_geo.reading import cut_chips
from roofsight_geo.views import View

CRS, WEST, NORTH, PIXEL = "EPSG:32620", 680_000.0, 1_700_000.0, 0.25
TRANSFORM = from_origin(WEST, NORTH, PIXEL, PIXEL)
VIEW = View(layers="rgb", crop="tight", size=32, grow=1.15)


def picture(side=512, seed=0):
    """Smooth colours (3, side, side) that reach white and hold no zero."""
    coarse = np.random.default_rng(seed).uniform(1, 290, (side // 16, side // 16, 3))
    return np.moveaxis(cv2.resize(coarse, (side, side)).clip(1, 255).astype(np.uint8), -1, 0)


def write_raster(path, pixels, transform=TRANSFORM, crs=CRS, **profile):
    count, height, width = pixels.shape
    path.parent.mkdir(parents=True, exist_ok=True)
    profile = {"driver": "GTiff", "dtype": pixels.dtype, "crs": crs, **profile}
    with rasterio.open(
        path, "w", count=count, height=height, width=width, transform=transform, **profile
    ) as dataset:
        dataset.write(pixels)
    return path


def box(x, y, width=8, height=6):
    """A footprint whose top left corner is so many metres right of and below the scene's."""
    return shapely.box(WEST + x, NORTH - y - height, WEST + x + width, NORTH - y)


def layer(shapes, **columns):
    return gpd.GeoDataFrame(columns, geometry=list(shapes), crs=CRS)


def scattered(count=60, extent=128, seed=0):
    random = np.random.default_rng(seed)
    corners = random.uniform(12, extent - 22, (count, 2))
    return layer(shapely.affinity.rotate(box(x, y), random.uniform(0, 180)) for x, y in corners)


def village(count, across=10, spacing=15, start=(0, 0), **columns):
    places = (divmod(number, across) for number in range(count))
    shapes = (box(start[0] + 5 + x * spacing, start[1] + 5 + y * spacing) for y, x in places)
    return layer(shapes, **columns)


def cut(sources, frame, view=VIEW, with_margin=False, trained=None, **options):
    """Pixels, seen shares and source names, in the order of the footprints."""
    rasters = open_rasters(RasterOptions(image=sources, **options))
    pixels, seen = np.zeros((len(frame), *view.shape(with_margin))), np.zeros(len(frame))
    names = np.full(len(frame), None)
    whites = rasters.image.whites(trained or {}) if sources else []
    for chips in cut_chips(
        rasters, measure_footprints(frame.geometry), [view], whites, with_margin, batch=8
    ):
        pixels[chips.rows], seen[chips.rows] = chips.inputs[view.name], chips.seen
        names[chips.rows] = np.array(rasters.names)[chips.raster]
    return pixels, seen, names


def spoil_block(path, footprints):
    """Overwrite the block of a tiled GeoTIFF that holds most footprints, and return its ground."""
    with rasterio.open(path) as dataset:
        blocks = {at: shapely.box(*dataset.window_bounds(w)) for at, w in dataset.block_windows(1)}
        row, column = max(blocks, key=lambda at: footprints.within(blocks[at]).sum())
        start = int(dataset.get_tag_item(f"BLOCK_OFFSET_{column}_{row}", "TIFF", 1))
    with open(path, "r+b") as stream:
        stream.seek(start)
        stream.write(b"\xff" * 64)
    return blocks[row, column]
