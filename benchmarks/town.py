"""The town that timed scenes repeat: banepa where it is present, else the synthetic island."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import rasterio.features
import rasterio.merge
import shapely
from rasterio.transform import Affine, array_bounds

from benchmarks.commands import data_folder
from roofsight_demo.files import island_files, write_island

HEIGHT_STEP = 4


@dataclass(frozen=True)
class Town:
    name: str
    pixels: np.ndarray
    transform: Any
    footprints: gpd.GeoDataFrame
    labels: gpd.GeoDataFrame
    """With the column ``material``."""
    image: Path

    def heights(self) -> np.ndarray:
        """A synthetic surface, with pixels four times the imagery's: blocks with rough tops."""
        shape = tuple(side // HEIGHT_STEP for side in self.pixels.shape[1:])
        place = {"out_shape": shape, "transform": self.transform @ Affine.scale(HEIGHT_STEP)}
        built = rasterio.features.rasterize(self.footprints.geometry, **place)
        ridged = self.labels[self.labels.material == self.labels.material.mode()[0]].geometry
        ridges = rasterio.features.rasterize(ridged, **place) * np.abs(np.arange(shape[1]) % 16 - 8)
        noise = np.random.default_rng(0).normal(0, 0.03, shape)
        return (100 + 6 * built + 0.25 * ridges + noise).astype(np.float32)[None]


def load_town(folder: Path) -> Town:
    if "ROOFSIGHT_DATA" in os.environ:
        banepa = data_folder() / "banepa"
        name, image, files = "banepa", banepa / "tiles", sorted((banepa / "tiles").glob("*.tif"))
        footprints = gpd.read_file(banepa / "buildings_as_mapped.geojson")
        labels = gpd.read_file(banepa / "materials.gpkg")
    else:
        write_island(folder, 1400, 0.2, seed=0)
        island = island_files(folder)
        name, image, files = "the synthetic island", island.image, [island.image]
        footprints = labels = gpd.read_file(island.truth)
    pixels, transform = rasterio.merge.merge(files, indexes=[1, 2, 3])
    pixels = pixels[:, : pixels.shape[1] // 256 * 256, : pixels.shape[2] // 256 * 256]
    inside = footprints.within(shapely.box(*array_bounds(*pixels.shape[1:], transform)))
    return Town(name, pixels, transform, footprints[inside][["geometry"]], labels, image)
