"""Draw the island as a hyperspectral cube, in which materials that look alike differ."""

from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.features import rasterize
from rasterio.transform import Affine

WAVELENGTHS = np.linspace(410, 2450, 69)
_COLOURS_NM = (460, 550, 640)
# The infrared level, and dips of (wavelength, width, depth). They are made up, after real ones.
_MATERIALS = {
    "healthy_metal": (0.34, [(1020, 180, 0.5)]),
    "irregular_metal": (0.3, [(880, 90, 0.35), (1020, 180, 0.25)]),
    "concrete": (0.36, [(2330, 60, 0.25)]),
    "blue_tarpaulin": (0.4, [(1210, 40, 0.3), (1730, 40, 0.5), (2310, 70, 0.5)]),
    "incomplete": (0.3, [(1480, 120, 0.3), (2100, 90, 0.35)]),
}
_SOIL, _LEAVES = (0.3, [(2200, 50, 0.2)]), (0.5, [(1450, 130, 0.6), (2100, 380, 0.8)])


def write_cube(path: Path, image: Path, roofs: Any, seed: int, step: int = 6) -> None:
    """An ENVI file, with pixels ``step`` times those of ``image`` and that image's colours."""
    with rasterio.open(image) as dataset:
        shape, crs = (dataset.height // step, dataset.width // step), dataset.crs
        window, place = (
            ((0, shape[0] * step), (0, shape[1] * step)),
            dataset.transform @ Affine.scale(step),
        )
        colours = dataset.read((3, 2, 1), window=window, out_shape=(3, *shape)) / np.float32(640)
    kinds = [_SOIL, _LEAVES, *_MATERIALS.values()]
    numbers = [2 + list(_MATERIALS).index(name) for name in roofs.material]
    kind = rasterize(
        zip(roofs.geometry, numbers, strict=True), shape, transform=place, dtype="uint8"
    )
    kind[(kind == 0) & (colours[1] > 1.15 * colours[2])] = 1
    infrared = np.array([spectrum(*each) for each in kinds], np.float32)[kind]
    visible = np.array([np.interp(WAVELENGTHS, _COLOURS_NM, one) for one in np.eye(3)], np.float32)
    random = np.random.default_rng([seed, 5])
    infrared *= random.normal(1, 0.08, (*shape, 1)).astype(np.float32)
    pixels = np.where(WAVELENGTHS < 700, np.tensordot(colours, visible, (0, 0)), infrared)
    pixels += 0.008 * random.standard_normal(pixels.shape, np.float32)
    size = (*shape[::-1], len(WAVELENGTHS))
    with (
        rasterio.Env(GDAL_PAM_ENABLED="NO"),
        rasterio.open(path, "w", "ENVI", *size, crs, place, "int16") as out,
    ):
        out.write(np.moveaxis(pixels * 10_000, -1, 0).astype(np.int16))
        listed = "{" + ", ".join(f"{nm:g}" for nm in WAVELENGTHS) + "}"
        out.update_tags(
            ns="ENVI", wavelength=listed, wavelength_units="nm", description="SYNTHETIC"
        )


def spectrum(level: float, dips: list[tuple[int, int, float]], nm: Any = WAVELENGTHS) -> Any:
    return level * np.prod(
        [1 - deep * np.exp(-(((nm - at) / wide) ** 2)) for at, wide, deep in dips], axis=0
    )
