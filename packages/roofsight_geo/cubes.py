"""Hyperspectral cubes: ENVI files and GeoTIFFs, as reflectance at any wavelengths."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio

from roofsight_core.errors import InputError
from roofsight_geo.access import from_raster
from roofsight_geo.cells import Cells, Pixels
from roofsight_geo.mosaic import Mosaic, open_mosaic
from roofsight_geo.radiometry import sample_values
from roofsight_geo.raster import Raster, quiet_about_georeferencing
from roofsight_geo.sources import CUBE_SUFFIXES, find_rasters
from roofsight_geo.wavelengths import Spectrum, spectrum_of

_COLOURS_NM = (640, 550, 460)
_SCALES = (1, 100, 10_000, 65_535)


@dataclass(frozen=True)
class Cube:
    mosaic: Mosaic
    spectra: tuple[Spectrum, ...]
    """One for each raster."""

    @cached_property
    def whites(self) -> list[float]:
        """Each raster's value for a reflectance of 1: as stated, or else as its values suggest."""
        whites = []
        for index, (raster, spectrum) in enumerate(
            zip(self.mosaic.rasters, self.spectra, strict=True)
        ):
            white = self.mosaic.white_level or spectrum.white
            if white is None and (raster.scale != 1 or raster.is_eight_bit):
                white = 1 / raster.scale if raster.scale != 1 else 255
            if white is None:
                bright = self._bright(index)
                white = next((scale for scale in _SCALES if bright < 1.5 * scale), bright)
            whites.append(float(white))
        return whites

    def brightness(self) -> float:
        """The reflectance of its brighter ground, which shows a scale that is wrong."""
        some = range(0, len(self.spectra), len(self.spectra) // 8 + 1)
        return float(np.median([self._bright(index) / self.whites[index] for index in some]))

    def _bright(self, index: int) -> float:
        good = np.flatnonzero(self.spectra[index].good) + 1
        bands = tuple(good[:: len(good) // 4 + 1].tolist())
        values = sample_values(replace(self.mosaic.rasters[index], bands=bands))
        return float(np.percentile(values, 90)) if len(values) else 0.0

    def as_image(self) -> Mosaic:
        """Its bands nearest to red, green and blue, for a person to look at."""
        rasters = tuple(
            replace(
                r,
                bands=tuple(
                    int(np.abs(np.array(s.wavelengths) - nm).argmin()) + 1 for nm in _COLOURS_NM
                ),
            )
            for r, s in zip(self.mosaic.rasters, self.spectra, strict=True)
        )
        return Mosaic(rasters)

    def require(self, wavelengths: Sequence[float]) -> None:
        for name, spectrum in zip(self.mosaic.names, self.spectra, strict=True):
            if len(lacking := np.array(wavelengths)[np.isnan(spectrum.resampling(wavelengths)[0])]):
                raise InputError(
                    f"{name} does not cover the model's wavelengths: it has no good band near "
                    f"{', '.join(f'{nm:.0f}' for nm in lacking[:8])} nm. "
                    "Train with those in spectral.avoid_nm of params.yaml."
                )

    def cells(self, wavelengths: Sequence[float], forgiving: bool) -> Cells:
        """Pixels as reflectance at ``wavelengths``, which are NaN where a raster has none such.

        Only the bands that they take are read.
        """
        rasters, mixes = [], []
        for raster, spectrum, white in zip(
            self.mosaic.rasters, self.spectra, self.whites, strict=True
        ):
            weights = spectrum.resampling(wavelengths)
            needed = np.flatnonzero((weights > 0).any(axis=1))
            rasters.append(replace(raster, bands=tuple((needed + 1).tolist())))
            mixes.append((weights[needed] / white).astype(np.float32))

        def convert(index: int, values: Any) -> Pixels:
            with np.errstate(invalid="ignore", over="ignore"):
                pixels = np.tensordot(values.astype(np.float32), mixes[index], (0, 0))
            pixels += rasters[index].offset
            # A fill value that the header forgot to declare is no reflectance.
            pixels[(np.abs(pixels - 1) > 1.5).any(axis=-1) | ~values.any(axis=0)] = np.nan
            return pixels

        return Cells(rasters, convert, np.full(len(wavelengths), np.nan, np.float32), forgiving)


def open_cube(
    sources: Sequence[str], assume_crs: str | None, white_level: float | None, forgiving: bool
) -> Cube:
    mosaic = open_mosaic(
        cube_files(sources), assume_crs, (1,), white_level, CUBE_SUFFIXES, forgiving
    )
    with quiet_about_georeferencing():
        spectra = (from_raster(r.sources, partial(_spectrum, r)) for r in mosaic.rasters)
        return Cube(mosaic, tuple(spectra))


def cube_files(sources: Sequence[str]) -> list[str]:
    """The data files, whether they or their headers were named."""
    files = find_rasters(sources, CUBE_SUFFIXES)
    cubes = [file for file in files if not Path(file).with_suffix(".sli").exists()]
    return list(dict.fromkeys(map(_data_file, cubes or files)))


def _data_file(file: str) -> str:
    if not file.lower().endswith(".hdr"):
        return file
    stem = Path(file).with_suffix("")
    endings = ["", *sorted(CUBE_SUFFIXES - {".hdr"}), ".raw", ".bin"]
    for ending in (case(each) for each in endings for case in (str.lower, str.upper)):
        if (data := stem.with_name(stem.name + ending)).is_file():
            return str(data)
    raise InputError(f"{file} has no data file beside it, such as {stem.name}.bsq. Name that file.")


def _spectrum(raster: Raster) -> Spectrum:
    with rasterio.open(raster.path) as dataset:
        header = {
            key.lower(): value for key, value in (dataset.tags() | dataset.tags(ns="ENVI")).items()
        }
        bands = [{k.lower(): v for k, v in dataset.tags(band).items()} for band in dataset.indexes]
        for key in ("wavelength", "bbl"):
            if key not in header and all(key in tags for tags in bands):
                header[key] = [tags[key] for tags in bands]
        central = [
            dataset.tags(b, ns="IMAGERY").get("CENTRAL_WAVELENGTH_UM") for b in dataset.indexes
        ]
        header.setdefault("wavelength", central if all(central) else None)
        texts = [text or "" for text in dataset.descriptions]
        return spectrum_of(raster.path, header, dataset.count, texts)
