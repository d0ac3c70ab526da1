"""Large scenes for timing, made by repeating banepa's pixels and footprints."""

import math
from pathlib import Path

import geopandas as gpd
import pandas as pd
import rasterio
import rasterio.merge
import shapely
from rasterio.transform import array_bounds
from rasterio.windows import Window

from benchmarks.commands import data_folder


def repeated_town(folder: Path, buildings: int) -> tuple[Path, Path]:
    """One tiled DEFLATE GeoTIFF, and that many footprints on it."""
    banepa = data_folder() / "banepa"
    pixels, transform = rasterio.merge.merge(sorted((banepa / "tiles").glob("*.tif")))
    _, height, width = pixels.shape
    town = gpd.read_file(banepa / "buildings_as_mapped.geojson")[["geometry"]]
    town = town[town.within(shapely.box(*array_bounds(height, width, transform)))]
    copies = math.ceil(buildings / len(town))
    across = math.ceil(math.sqrt(copies))
    profile = {
        "width": across * width,
        "height": math.ceil(copies / across) * height,
        "count": 3,
        "dtype": "uint8",
        "crs": town.crs,
        "transform": transform,
    }
    image, footprints, parts = folder / "scene.tif", folder / "footprints.gpkg", []
    with rasterio.open(image, "w", tiled=True, compress="deflate", bigtiff="yes", **profile) as out:
        for copy in range(copies):
            left, top = copy % across * width, copy // across * height
            out.write(pixels, window=Window(left, top, width, height))
            parts.append(town.translate(left * transform.a, top * transform.e))
    pd.concat(parts, ignore_index=True)[:buildings].to_file(footprints)
    return image, footprints
