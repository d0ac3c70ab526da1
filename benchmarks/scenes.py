"""Large scenes for timing, made by repeating one town's pixels and footprints."""

import math
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
import rasterio
import shapely
from rasterio.transform import Affine, array_bounds
from rasterio.windows import Window

from benchmarks.town import HEIGHT_STEP, Town

DEFLATE = {"compress": "deflate", "num_threads": "all_cpus"}
JPEG = {"compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": 90, "tiled": True}
_ONE_HOUSE_IN = 30


@dataclass(frozen=True)
class Scene:
    image: Path
    footprints: Path
    dsm: Path | None = None

    @property
    def options(self) -> list[object]:
        heights = ["--dsm", self.dsm] if self.dsm else []
        return ["--footprints", self.footprints, "--image", self.image, *heights]


@dataclass(frozen=True)
class Builder:
    town: Town
    folder: Path
    buildings: int

    def scenes(self) -> dict[str, Callable[[], Scene]]:
        """Each is built when it is first called for."""

        def tiled() -> Path:
            return self.one_file("tiled", self.town.pixels, tiled=True, **DEFLATE)

        return {
            "tiled DEFLATE": lambda: Scene(tiled(), self.footprints()),
            "shuffled footprints": lambda: Scene(tiled(), self.footprints(shuffled=True)),
            "striped DEFLATE": lambda: Scene(
                self.one_file("striped", self.town.pixels, **DEFLATE), self.footprints()
            ),
            "tiled JPEG": lambda: Scene(
                self.one_file("jpeg", self.town.pixels, **JPEG), self.footprints()
            ),
            "small tiles": lambda: Scene(self.small_tiles(), self.footprints()),
            "3 cm": lambda: Scene(self.many_files(enlarged=4), self.footprints()),
            "sparse": lambda: Scene(
                self.many_files(thinned=_ONE_HOUSE_IN), self.footprints(_ONE_HOUSE_IN)
            ),
            "with heights": lambda: Scene(tiled(), self.footprints(), self.surface()),
        }

    def places(self, thinned: int = 1) -> list[tuple[int, int]]:
        """Each copy's left and top, in the town's pixels."""
        copies = math.ceil(self.buildings / (len(self.town.footprints) // thinned))
        across, (height, width) = math.ceil(math.sqrt(copies)), self.town.pixels.shape[1:]
        return [(copy % across * width, copy // across * height) for copy in range(copies)]

    def footprints(self, thinned: int = 1, shuffled: bool = False, giant: bool = False) -> Path:
        town = self.town
        parts = [
            town.footprints[copy % thinned :: thinned].translate(
                left * town.transform.a, top * town.transform.e
            )
            for copy, (left, top) in enumerate(self.places(thinned))
        ]
        shapes = pd.concat(parts, ignore_index=True)[: self.buildings]
        if giant:
            west, south, east, north = array_bounds(*town.pixels.shape[1:], town.transform)
            shapes[0] = shapely.box(west, north - 3 * (north - south), 3 * east - 2 * west, north)
        path = self.folder / f"{self.buildings}-{thinned}-{shuffled}-{giant}.gpkg"
        if not path.exists():
            (shapes.sample(frac=1, random_state=0) if shuffled else shapes).to_file(path)
        return path

    def one_file(self, name: str, pixels: np.ndarray, step: int = 1, **profile: Any) -> Path:
        places, path = np.array(self.places()) // step, self.folder / f"{self.buildings}-{name}.tif"
        if not path.exists():
            width, height = places.max(axis=0) + pixels.shape[:0:-1]
            transform = self.town.transform @ Affine.scale(step)
            with self._create(
                path, pixels, transform, width, height, bigtiff="yes", **profile
            ) as f:
                for top in np.unique(places[:, 1]):
                    row = np.tile(pixels, width // pixels.shape[2])
                    f.write(row, window=Window(0, top, width, pixels.shape[1]))
        return path

    def surface(self) -> Path:
        return self.one_file("dsm", self.town.heights(), HEIGHT_STEP, tiled=True, **DEFLATE)

    def small_tiles(self) -> Path:
        folder, pixels = self.folder / f"{self.buildings}-small", self.town.pixels
        if not folder.exists():
            folder.mkdir()
            corners = product(*(range(0, side, 256) for side in pixels.shape[1:]))
            for (y, x), (left, top) in product(corners, self.places()):
                place = self.town.transform @ Affine.translation(left + x, top + y)
                path = folder / f"{left + x}-{top + y}.tif"
                with self._create(path, pixels, place, 256, 256, **JPEG) as tile:
                    tile.write(pixels[:, y : y + 256, x : x + 256])
        return folder

    def many_files(self, enlarged: int = 1, thinned: int = 1) -> Path:
        """A JPEG GeoTIFF for each copy, with no overviews."""
        folder = self.folder / f"{self.buildings}-files-{enlarged}-{thinned}"
        if not folder.exists():
            folder.mkdir()
            pixels = np.stack(
                [cv2.resize(b, None, None, *[enlarged] * 2) for b in self.town.pixels]
            )
            first = self.folder / "copy.tif"
            with self._create(
                first, pixels, self.town.transform, *pixels.shape[:0:-1], **JPEG
            ) as f:
                f.write(pixels)
            for left, top in self.places(thinned):
                with rasterio.open(shutil.copy(first, folder / f"{left}-{top}.tif"), "r+") as copy:
                    moved = self.town.transform @ Affine.translation(left, top)
                    copy.transform = moved @ Affine.scale(1 / enlarged)
        return folder

    def _create(self, path: Path, like: Any, transform: Any, *size: int, **profile: Any) -> Any:
        place = {"crs": self.town.footprints.crs, "transform": transform}
        return rasterio.open(
            path, "w", "GTiff", *size, len(like), dtype=like.dtype, **place, **profile
        )
