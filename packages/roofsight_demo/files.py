"""Save the island as the files that a survey would deliver."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from rasterio.transform import from_origin

from roofsight_demo.cube import write_cube
from roofsight_demo.island import PIXEL_M, draw_island
from roofsight_demo.roofs import Building
from roofsight_geo.layer_files import write_layer

NOTICE = "SYNTHETIC: drawn by Roofsight. No such island or building exists."
_CRS, _WEST, _NORTH = "EPSG:32622", 500_000.0, 1_700_000.0  # Open Atlantic.


@dataclass(frozen=True)
class IslandFiles:
    image: Path
    dsm: Path
    dtm: Path
    footprints: Path
    """Every building, without labels."""
    labels: Path
    """The labelled share of the buildings."""
    truth: Path
    """Every building, with labels."""
    cube: Path


def island_files(folder: Path) -> IslandFiles:
    rasters = [folder / f"{name}.tif" for name in ("image", "dsm", "dtm")]
    layers = [folder / f"{name}.gpkg" for name in ("footprints", "labels", "truth")]
    return IslandFiles(*[*rasters, *layers, folder / "cube.bsq"])


def write_island(
    folder: Path,
    buildings: int = 900,
    labelled: float = 0.7,
    seed: int = 0,
    storm: bool = False,
    overcast: bool = False,
) -> IslandFiles:
    folder.mkdir(parents=True, exist_ok=True)
    files = island_files(folder)
    island = draw_island(buildings, seed, storm, overcast)
    _write_raster(files.image, np.moveaxis(island.image, -1, 0))
    _write_raster(files.dsm, island.dsm[None])
    _write_raster(files.dtm, island.dtm[None])

    random = np.random.default_rng([seed, 1])
    truth = gpd.GeoDataFrame(
        {
            "building": [f"synthetic-{number:05}" for number in range(buildings)],
            "material": [building.material for building in island.buildings],
            "shape": [building.shape for building in island.buildings],
        },
        geometry=[_traced(building, random) for building in island.buildings],
        crs=_CRS,
    )
    write_cube(files.cube, files.image, truth, seed)
    write_layer(truth, files.truth)
    write_layer(truth[["building", "geometry"]], files.footprints)
    write_layer(truth[random.permutation(buildings) < labelled * buildings], files.labels)
    (folder / "README.txt").write_text(NOTICE + "\n", encoding="utf-8")
    return files


def _traced(building: Building, random: np.random.Generator) -> Any:
    """The outline as a mapper would trace it: a little off."""
    cos, sin = np.cos(building.angle), np.sin(building.angle)
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (building.length, building.width) / 2
    points = corners @ [[cos, sin], [-sin, cos]] + (building.x, building.y)
    points += random.normal(0, 0.35, 2) + random.normal(0, 0.1, (4, 2))
    return shapely.Polygon((points * (1, -1) + (_WEST, _NORTH)).round(2))


def _write_raster(path: Path, bands: Any) -> None:
    profile = {
        "driver": "GTiff",
        "count": len(bands),
        "height": bands.shape[1],
        "width": bands.shape[2],
        "dtype": bands.dtype,
        "crs": _CRS,
        "transform": from_origin(_WEST, _NORTH, PIXEL_M, PIXEL_M),
    }
    with rasterio.open(path, "w", tiled=True, compress="deflate", zlevel=1, **profile) as dataset:
        dataset.write(bands)
        dataset.update_tags(TIFFTAG_IMAGEDESCRIPTION=NOTICE)
