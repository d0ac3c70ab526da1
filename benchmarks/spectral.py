"""Overall accuracy on real spectra, pooled over five grouped folds, for few bands and for all."""

import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from rasterio.features import rasterize
from rasterio.transform import Affine
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.commands import data_folder
from roofsight_geo.layers import read_layer
from roofsight_geo.libraries import read_library
from roofsight_geo.rasters import RasterOptions, open_rasters
from roofsight_geo.spectra import Bands, SpectraReader
from roofsight_models.spectral.bands import pcalo_ladder, quiet_bands
from roofsight_models.spectral.classifiers import Pixels, fit_spectral
from roofsight_models.spectral.search import fewest_bands
from roofsight_models.tuning import Tuner
from roofsight_pipelines.params import SpectralSettings
from roofsight_pipelines.presets import SPECTRAL_TRIALS

_ROOFS = ["tile", "paint", "concrete", "gravel", "unknown"]


def santa_barbara() -> tuple[Pixels, np.ndarray]:
    spectra, bands, table = read_library(data_folder() / "santa-barbara/roberts2017_urban.sli")
    rows = (table.Level_2 == "roof") & (table.Scale == "7_5m") & table.Level_3.isin(_ROOFS)
    features = (spectra[rows] @ bands.resampling(bands.clear()) / 10_000).astype(np.float32)
    labels, groups = (pd.factorize(table[name][rows])[0] for name in ("Level_3", "Polygon_Unit_ID"))
    return Pixels(features, labels, groups), bands.clear()


def berlin() -> tuple[Pixels, np.ndarray]:
    """The pixels of which one class covers three quarters, grouped in blocks of 90 m."""
    folder = data_folder() / "berlin"
    rasters = open_rasters(RasterOptions(cube=next(folder.glob("*.bsq"))))
    wavelengths, raster = rasters.cube.spectra[0].clear(), rasters.main.rasters[0]
    with closing(
        SpectraReader(rasters, Bands(wavelengths=wavelengths, roof_mask=False, height=False))
    ) as reader:
        features, shown, _ = reader.window(0, 0, raster.width, raster.height)
    cover = read_layer(next(folder.glob("*.shp"))).frame.to_crs(raster.crs).geometry
    (rows, columns), finer = shown.shape, raster.transform @ Affine.scale(0.1)
    drawn = rasterize(
        zip(cover, cover.index, strict=True), (10 * rows, 10 * columns), -1, transform=finer
    )
    shares = np.array(
        [(drawn == n).reshape(rows, 10, -1, 10).mean(axis=(1, 3)) for n in cover.index]
    )
    labels = np.where(shares.max(axis=0) >= 0.75, shares.argmax(axis=0), -1)[shown]
    groups = np.argwhere(shown) // 10 @ (1000, 1)
    return Pixels(features, labels, groups)[labels >= 0], wavelengths


def measure(pixels: Pixels, wavelengths: np.ndarray, folder: Path) -> pd.DataFrame:
    rows, size = [], pixels.labels.max() + 1
    folds = GroupKFold(5, shuffle=True, random_state=0).split(pixels.groups, groups=pixels.groups)
    for number, (learned, held) in enumerate(folds):
        quiet = quiet_bands(pixels.features[learned])
        ours = Pixels(pixels.features[:, quiet], pixels.labels, pixels.groups)
        subsets = {
            "RBF SVM, all bands": np.arange(len(wavelengths)),
            "RBF SVM, BS-PCALo's 10": pcalo_ladder(
                pixels.features[learned].astype(float), wavelengths
            )["BS-PCALo, 10"],
        }
        for name, bands in subsets.items():
            svm, x = make_pipeline(StandardScaler(), SVC(C=100)), pixels.features[:, bands]
            answers = svm.fit(x[learned], pixels.labels[learned]).predict(x[held])
            rows.append((name, len(bands), (answers == pixels.labels[held]).sum()))
        # The same search serves twice, since a study that is finished is not run again.
        tuner = Tuner(folder / f"{size}-{len(wavelengths)}-{number}.db", 0, lambda attempt: None)
        for name, most in (("the default", None), ("the default, 10 bands at most", 10)):
            tolerance, trials = SpectralSettings().tolerance, SPECTRAL_TRIALS["fast"]
            member = fewest_bands(ours[learned], quiet.sum(), tolerance, most, tuner, trials)
            answers = fit_spectral(member, ours[learned], size).predict(ours.features[held])
            rows.append((name, len(member.bands), (answers == pixels.labels[held]).sum()))
    table = pd.DataFrame(rows, columns=["model", "bands", "hits"]).groupby("model", sort=False)
    return pd.DataFrame(
        {
            "bands": table.bands.agg(list),
            "accuracy": (table.hits.sum() / len(pixels.labels)).round(3),
        }
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for load in (santa_barbara, berlin):
            pixels, wavelengths = load()
            print(f"{load.__name__}: {len(pixels.labels):,} spectra")
            print(measure(pixels, wavelengths, Path(folder)).to_string(), flush=True)


if __name__ == "__main__":
    main()
