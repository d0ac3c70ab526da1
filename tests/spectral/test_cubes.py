import gzip
import shutil
from contextlib import closing

import numpy as np
import pytest
import rasterio
import spectral

from roofsight import InputError
from roofsight_geo.libraries import read_library
from roofsight_geo.rasters import RasterOptions, open_rasters
from roofsight_geo.spectra import Bands, SpectraReader
from tests.scenes import write_raster

NM = np.arange(500, 1000, 25.0)
VALUES = np.random.default_rng(0).integers(500, 6000, (6, 7, len(NM))).astype(np.int16)
PLACE = "{UTM, 1, 1, 680000, 1700000, 2, 2, 20, North, WGS-84}"


def read(path, wavelengths=None):
    """Reflectance (rows, columns, bands) with NaN for gaps, and the cube."""
    rasters = open_rasters(RasterOptions(cube=path))
    spectrum, raster = rasters.cube.spectra[0], rasters.main.rasters[0]
    good = np.array(spectrum.wavelengths)[list(spectrum.good)]
    bands = Bands(
        wavelengths=list(good if wavelengths is None else wavelengths),
        roof_mask=False,
        height=False,
    )
    rasters.cube.require(bands.wavelengths)
    with closing(SpectraReader(rasters, bands)) as reader:
        features, shown, _ = reader.window(0, 0, raster.width, raster.height)
    pixels = np.full((*shown.shape, bands.width), np.nan)
    pixels[shown] = features
    return pixels, rasters.cube


def envi(folder, values=VALUES, keys=None, **options):
    header = {"wavelength": list(NM), "map info": PLACE, **(keys or {})}
    spectral.envi.save_image(str(folder / "a.hdr"), values, metadata=header, **options)
    return folder / "a.hdr"


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
@pytest.mark.parametrize("byteorder", ["little", "big"])
def test_every_layout_reads_alike_by_header_or_data(tmp_path, interleave, byteorder):
    header = envi(tmp_path, interleave=interleave, byteorder=byteorder)
    for named in (header, header.with_suffix(".img"), tmp_path):
        assert read(named)[0] == pytest.approx(VALUES / 10_000)


def test_gzip_units_scale_bad_bands_and_nodata(tmp_path):
    values = VALUES.copy()
    values[0, 0], values[..., 3] = -99, 30_000
    keys = {
        "wavelength": list(NM / 1000),
        "reflectance scale factor": 20_000,
        "data ignore value": -99,
    }
    header = envi(tmp_path, values, keys | {"bbl": [int(n != 3) for n in range(len(NM))]}, ext="")
    (tmp_path / "a").write_bytes(gzip.compress((tmp_path / "a").read_bytes()))
    header.write_text(header.read_text() + "file compression = 1\n")
    pixels, _ = read(header, NM)
    assert np.isnan(pixels[0, 0]).all()
    assert pixels[1:, :, 2] == pytest.approx(VALUES[1:, :, 2] / 20_000)
    assert pixels[1:, :, 3] == pytest.approx(VALUES[1:, :, [2, 4]].mean(axis=-1) / 20_000)


def test_a_geotiff_is_resampled_by_wavelength_or_refused(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.moveaxis(VALUES / np.float32(10_000), -1, 0))
    with pytest.raises(InputError, match="wavelength of each"):
        read(path)
    with rasterio.open(path, "r+") as dataset:
        dataset.descriptions = [f"band {n} ({nm / 1000} Micrometers)" for n, nm in enumerate(NM)]
    assert read(path, [505])[0][..., 0] == pytest.approx(VALUES[..., :2] @ (0.8, 0.2) / 10_000)
    with pytest.raises(InputError, match="no good band near 1650 nm"):
        read(path, [505, 1650])


@pytest.mark.parametrize(
    ("name", "first_nm", "white"),
    [
        ("EnMAP_BerlinUrbanGradient", 460, 10_000),
        ("envi_wl_fwhm", 400, 100),
        ("envi_wl_implicit_nm", 400, 100),
        ("envi_wl_implicit_um", 400, 100),
        ("toy", 422.16, 10_000),
    ],
)
def test_the_sample_files_read_as_spectral_python_reads_them(
    real_data, tmp_path, name, first_nm, white
):
    header = real_data / "envi-forms" / f"{name}.hdr"
    pixels, cube = read(header)
    content = next(header.parent.glob(f"{name}.b[si][ql]")).read_bytes()
    (tmp_path / "a.img").write_bytes(
        gzip.decompress(content) if name.startswith("EnMAP") else content
    )
    with closing((theirs := spectral.envi.open(shutil.copy(header, tmp_path / "a.hdr"))).fid):
        expected = np.array(theirs.open_memmap())[..., list(cube.spectra[0].good)]
    assert (cube.spectra[0].wavelengths[0], cube.whites) == (first_nm, [white])
    has_data = expected.any(axis=-1)
    assert np.isnan(pixels[~has_data]).all()
    assert np.allclose(pixels[has_data], expected[has_data] / white)


def test_a_library_finds_its_rows_in_a_sorted_table(real_data, tmp_path):
    for file in (real_data / "berlin").glob("library_berlin.*"):
        shutil.copyfile(file, tmp_path / file.name)
    spectra, bands, table = read_library(tmp_path / "library_berlin.sli")
    assert spectra.shape == (75, 177) and bands.wavelengths[0] == 460
    table.sort_values("level_3").to_csv(
        tmp_path / "library_berlin.csv", sep=";", index=False, encoding="utf-8-sig"
    )
    assert read_library(tmp_path / "library_berlin.hdr")[2].equals(table)
