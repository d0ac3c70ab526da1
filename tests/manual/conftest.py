"""The files that the manual speaks of, made from the synthetic island; and no network."""

import runpy
import shutil
import socketserver
import threading
from contextlib import contextmanager
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
import spectral

import roofsight
from roofsight_demo.cube import WAVELENGTHS, spectrum
from roofsight_demo.files import write_island
from tests.commands import cli
from tests.manual.examples import follow
from tests.scenes import write_raster

TRIPWIRE = Path(__file__).with_name("tripwire")
runpy.run_path(TRIPWIRE / "sitecustomize.py")


@contextmanager
def tripwire(log):
    """Python's sockets are watched here and in every child. GDAL and other native code get a
    proxy, on loopback, that notes the call."""

    class Noted(socketserver.StreamRequestHandler):
        def handle(self):
            with log.open("a") as stream:
                print("proxy", self.rfile.readline(), file=stream)

    log.touch()
    with (
        socketserver.TCPServer(("127.0.0.1", 0), Noted) as proxy,
        pytest.MonkeyPatch.context() as patch,
    ):
        threading.Thread(target=proxy.serve_forever, args=(0.05,)).start()
        for case in (str.lower, str.upper):
            patch.delenv(case("no_proxy"), raising=False)
            for name in ("http_proxy", "https_proxy", "all_proxy"):
                patch.setenv(case(name), f"http://127.0.0.1:{proxy.server_address[1]}")
        patch.setenv("PYTHONPATH", str(TRIPWIRE))
        patch.setenv("ROOFSIGHT_TRIPWIRE", str(log))
        patch.setenv("HF_HUB_CACHE", str(log.with_name("no cache")))
        try:
            yield patch
        finally:
            proxy.shutdown()


@pytest.fixture
def offline(tmp_path):
    with tripwire(log := tmp_path / "connections"):
        yield log


@pytest.fixture(scope="session")
def small(settings):
    segment = {"segment.window": 128, "segment.pixel_m": 0.7, "segment.steps": 100}
    lenient = {"promotion.margin": 0.5, "promotion.max_fall": 1, "fusion.trials": 1}
    return settings | segment | lenient | {"train.epochs": 12}


@pytest.fixture(scope="session")
def desk(once, small):
    """A reader's folder, once the README's commands have run in it as programs, offline."""

    def fill(folder):
        write_files(folder)
        with tripwire(log := folder.with_name("connections")) as patch:
            patch.chdir(folder)
            follow("README", small, cli)
            job = {"footprints": "buildings.gpkg", "image": "storm", "out": "after.gpkg"}
            roofsight.change("roofs.gpkg", roofsight.score("town", **job), out="change.gpkg")
            roofsight.risk("roofs.gpkg", hazard="flood", intensity="depth.tif", out="flood.gpkg")
            sample = roofsight.review("roofs.gpkg", project="town", count=60, random=True)
            truth = gpd.read_file("truth.gpkg").material
            sample.assign(material=truth[sample.index]).to_file("sample.gpkg")
            shutil.copy("roofs.gpkg", "before.gpkg")
            Path("flood-zones.gpkg").unlink()
        assert log.read_text() == ""

    return once("desk", fill)


def write_files(folder):
    island = write_island(folder / "drawn", 500, 0.5, seed=2)
    storm = write_island(folder / "drawn later", 500, 0.5, seed=2, storm=True)
    copies = {
        island.image: ["flight/a.tif", "region/a.tif", "before/a.tif"],
        storm.image: ["storm/a.tif", "after/a.tif", "drone.tif"],
        island.dsm: ["dsm.tif"],
        island.dtm: ["dtm.tif"],
        island.cube: ["flight.bsq"],
        island.cube.with_suffix(".hdr"): ["flight.hdr"],
        island.footprints: ["buildings.gpkg"],
        island.labels: ["labelled.gpkg"],
        island.truth: ["truth.gpkg", "checked.gpkg", "more.gpkg", "survey.gpkg", "drawn.gpkg"],
        storm.labels: ["after-storm.gpkg", "drone.gpkg"],
    }
    for source, names in copies.items():
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copy(source, folder / name)

    with rasterio.open(island.dsm) as dsm, rasterio.open(island.dtm) as dtm:
        ground, (west, south, east, north) = dtm.read(), dtm.bounds
        fields = {
            "ndsm": dsm.read() - ground,
            "depth": (5 - ground).clip(0, 5),
            "gusts": ground + 40,
        }
        for name, values in fields.items():
            write_raster(folder / f"{name}.tif", values, dtm.transform, dtm.crs)
    truth, middle = gpd.read_file(island.truth), (west + east) / 2
    halves = shapely.box([west, middle], south, [middle, east], north)
    wards = gpd.GeoDataFrame({"name": ["West", "East"]}, geometry=halves, crs=truth.crs)
    for name in ("wards", "parishes", "mapped"):
        wards.to_file(folder / f"{name}.gpkg")
    truth.to_parquet(folder / "country.parquet")
    truth[["building", "material"]][::2].to_csv(folder / "visits.csv", sep=";", index=False)
    points = truth.set_geometry(truth.centroid.to_crs(4326))
    points[["material", "geometry"]][1::2].to_file(folder / "gps.geojson")
    hit = truth.material != gpd.read_file(storm.truth).material
    points[["geometry"]].assign(damage=hit.astype(int)).to_file(folder / "damage.gpkg")

    table = pd.DataFrame({"material": truth.material[:150], "instrument": "airborne"})
    spectra = np.array(
        [spectrum(0.3, [(500 + 300 * n, 90, 0.5)]) for n in table.material.factorize()[0]]
    )
    spectra *= np.random.default_rng(0).normal(1, 0.02, spectra.shape)
    library = spectral.envi.SpectralLibrary(spectra, {"wavelength": list(WAVELENGTHS)})
    library.save(str(folder / "roofs"))
    table.assign(roof=table.index // 2).to_csv(folder / "roofs.csv", index=False)
