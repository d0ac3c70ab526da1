"""ENVI spectral libraries. One is laid out as a cube with a labelled pixel for each spectrum, so
that the split, the stages and promotion need know of nothing else."""

import hashlib
import zlib
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
from rasterio.transform import from_origin

from roofsight_core.digests import file_digest
from roofsight_core.errors import InputError
from roofsight_geo.layers import Layer, LayerSource
from roofsight_geo.vector_files import Request, read_frame
from roofsight_geo.wavelengths import Spectrum, spectrum_of

SPECTRUM = "roofsight_spectrum"
"""A column that is equal for equal spectra, so that a revised library keeps their sides."""
PIXEL_M, BLOCK_M = 120, 80
"""Each spectrum is a block of the split by itself, unless a group ties it to others."""
_ACROSS, _CRS, _OPEN_SEA = 256, "EPSG:32626", (200_000, 1_000_000)


def is_library(source: LayerSource | None) -> bool:
    return isinstance(source, str | Path) and Path(source).suffix.lower() in (".sli", ".hdr")


def read_library(path: Path) -> tuple[Any, Spectrum, pd.DataFrame]:
    """The spectra as stored, their bands, and a row of the table for each."""
    from spectral.io import envi  # Only here, since scoring has no need of it.

    data = path.with_suffix("").with_suffix(".sli") if path.suffixes[-2:-1] == [".sli"] else path
    data = data if data.suffix.lower() == ".sli" else data.with_suffix(".sli")
    header = next((p for p in (data.with_suffix(".hdr"), Path(f"{data}.hdr")) if p.exists()), None)
    if header is None or not data.is_file():
        raise InputError(f"A spectral library is {data} with its .hdr beside it. Check both.")
    try:
        keys = envi.read_envi_header(str(header))
        form = envi.gen_params(keys)
        spectra = np.fromfile(data, form.dtype, offset=form.offset).reshape(form.nrows, form.ncols)
    except (envi.EnviException, KeyError, ValueError) as error:
        raise InputError(f"{data} does not fit its header {header.name}: {error}.") from error
    spectra = spectra.astype(np.float32)
    spectra[spectra == float(keys.get("data ignore value", "nan"))] = np.nan
    bands = spectrum_of(str(header), {k.replace(" ", "_"): v for k, v in keys.items()}, form.ncols)
    return spectra, bands, _table(data.with_suffix(".csv"), keys.get("spectra names"), form.nrows)


def lay_out_library(path: Path, cube: Path) -> Layer:
    """Write the cube, at a place on the open sea that is the library's own, and give its labels."""
    spectra, bands, table = read_library(path)
    rows, count = -(-len(spectra) // _ACROSS), spectra.shape[1]
    pixels = np.full((rows * _ACROSS, count), np.nan, np.float32)
    pixels[: len(spectra)] = spectra
    plot = zlib.crc32(file_digest(path).encode())
    west, north = np.add(_OPEN_SEA, (plot % 16 * 32_000, plot // 16 % 128 * 20_000))
    place = {"crs": _CRS, "transform": from_origin(west, north, PIXEL_M, PIXEL_M)}
    with rasterio.open(cube, "w", "GTiff", _ACROSS, rows, count, dtype="float32", **place) as file:
        file.write(pixels.T.reshape(count, rows, _ACROSS))
        file.update_tags(
            wavelength=",".join(map(str, bands.wavelengths)),
            bbl=",".join(str(int(good)) for good in bands.good),
            reflectance_scale_factor=bands.white or "",
        )
    table[SPECTRUM] = [hashlib.sha256(each.tobytes()).hexdigest()[:16] for each in spectra]
    row, column = np.divmod(np.arange(len(spectra)), _ACROSS)
    points = gpd.points_from_xy(*place["transform"] @ (column + 0.5, row + 0.5), crs=_CRS)
    return Layer(str(path), gpd.GeoDataFrame(table, geometry=points), path)


def _table(path: Path, names: list[str] | None, count: int) -> pd.DataFrame:
    own = pd.Series(names if names and len(names) == count else range(1, count + 1), dtype=str)
    if not path.exists():
        return own.to_frame("name")
    table = pd.DataFrame(read_frame(Request(path))).drop(columns="geometry", errors="ignore")
    table = table.astype("string").fillna("").astype(str)
    for key in (table[column].str.strip() for column in table):
        if key.equals(own):
            return table
        if key.is_unique and own.isin(key).all():  # The table may have been sorted since.
            return table.set_axis(key).loc[own].reset_index(drop=True)
    if len(table) != count:
        raise InputError(
            f"{path} has {len(table):,} rows for {count:,} spectra, and no column of their names."
        )
    return table
