"""Time totals, risk, change, exposure and the map on a synthetic country.

python -m benchmarks.inventories [BUILDINGS]
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from playwright.sync_api import sync_playwright
from rasterio.transform import from_origin
from rasterio.windows import Window
from tabulate import tabulate

from benchmarks.commands import hardware, python
from roofsight_demo.island import draw_island
from roofsight_demo.roofs import MATERIALS
from roofsight_geo.inventory import prediction_columns
from roofsight_geo.layer_files import write_layer

CRS, WEST, NORTH, PLOT_M = "EPSG:32620", 5e5, 17e5, 20
TARGETS = {"material": list(MATERIALS), "shape": ["flat", "gable", "hip", "roofless"]}
# The process reports its own processor time and, on Linux, its peak memory.
MEASURED = """
import atexit, re, time
peak = lambda: re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
atexit.register(lambda: print(time.process_time(), peak()))
from roofsight.cli import main
main()
"""
# Milliseconds until the browser has drawn the result of an action.
DRAWN = """async (action) => {
  const start = performance.now();
  action === "zoom" ? map.zoomIn(1, { animate: false }) : colourBy(data.views[action]);
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
}"""


def country(count: int, seed: int) -> gpd.GeoDataFrame:
    """Each seed traces the same buildings a little differently, and judges them anew."""
    random, across = np.random.default_rng(seed), int(np.ceil(np.sqrt(count)))
    row, column = np.divmod(np.arange(count), across)
    centres = np.column_stack([WEST + (column + 0.5) * PLOT_M, NORTH - (row + 0.5) * PLOT_M])
    turns = np.exp(1j * np.random.default_rng(0).uniform(0, np.pi, (count, 1)))
    corners = np.array([-5 - 3j, 5 - 3j, 5 + 3j, -5 + 3j]) * turns
    points = centres[:, None] + np.stack([corners.real, corners.imag], axis=-1)
    chances = np.hstack([random.dirichlet([0.05] * len(c), count) for c in TARGETS.values()])
    columns = {
        "building": np.arange(count),
        **prediction_columns(TARGETS, chances),
        "roof_status": "ok",
        "roof_seen": False,
        "roof_model": "synthetic@0",
    }
    shapes = shapely.polygons(points + random.normal(0, 0.2, points.shape))
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=CRS)


def write_raster(path: Path, block: np.ndarray, repeats: int, cell_m: float) -> None:
    bands, side, _ = block.shape
    place = {"crs": CRS, "transform": from_origin(WEST, NORTH, cell_m, cell_m), "tiled": True}
    size = side * repeats
    with rasterio.open(
        path,
        "w",
        "GTiff",
        size,
        size,
        bands,
        dtype=block.dtype,
        compress="deflate",
        zlevel=1,
        **place,
    ) as out:
        for row, column in np.ndindex(repeats, repeats):
            out.write(block, window=Window(column * side, row * side, side, side))


def prepare(folder: Path, count: int) -> None:
    before = country(count, 1)
    write_layer(before, folder / "before.gpkg")
    sample = before.sample(2000, random_state=0).assign(review_draw="random")
    sample = sample.assign(review_chance=2000 / count, material=sample.material_pred)
    write_layer(sample, folder / "sample.gpkg")
    write_layer(country(count, 2), folder / "after.gpkg")
    side = np.sqrt(count) * PLOT_M + PLOT_M
    steps = np.arange(10) * side / 10
    x, y = (each.ravel() for each in np.meshgrid(WEST + steps, NORTH - steps))
    wards = shapely.box(x, y - side / 10, x + side / 10, y)
    gpd.GeoSeries(wards, crs=CRS).to_file(folder / "wards.gpkg")
    gpd.GeoSeries(shapely.boundary(wards), crs=CRS).to_file(folder / "roads.gpkg")
    y, x = np.mgrid[: int(side / 5) + 1, : int(side / 5) + 1].astype(np.float32) * 5
    waves = np.sin(x / 300) * np.cos(y / 450)
    write_raster(folder / "depth.tif", (2 * waves).clip(0)[None], 1, 5)
    write_raster(folder / "dtm.tif", (x / 500 + 5 * waves + 5)[None], 1, 5)
    write_layer(country(count // 10, 1), folder / "town.gpkg")
    picture = np.moveaxis(draw_island(100, 0).image[128:1152, 128:1152], -1, 0)
    write_raster(folder / "image.tif", picture, int(side / np.sqrt(10) / 512) + 1, 0.5)


JOBS = {
    "totals, zones and a sample": "totals before.gpkg --zones wards.gpkg --truth sample.gpkg",
    "risk, depth raster and roads": "risk before.gpkg --hazard flood --intensity depth.tif "
    "--roads roads.gpkg",
    "risk, streams of a DTM": "risk before.gpkg --hazard flood --dtm dtm.tif --river-rise 2",
    "change, outlines redrawn": "change before.gpkg after.gpkg",
    "exposure": "exposure before.gpkg",
    "risk, a tenth": "risk town.gpkg --hazard wind",
    "report, that tenth on 0.5 m imagery": "report out.gpkg --image image.tif",
}
OUTS = {"totals": "out.csv", "exposure": "out", "report": "out.html"}


def run_job(folder: Path, line: str) -> dict[str, float]:
    words = [folder / word if "." in word else word for word in line.split()]
    out = folder / OUTS.get(line.split()[0], "out.gpkg")
    if out.suffix == ".gpkg":
        out.unlink(missing_ok=True)
    run = python("-c", MEASURED, *words, "--out", out, "--overwrite")
    processor, peak_kb = map(float, run.output.split()[-2:])
    return {"seconds": run.seconds, "processor seconds": processor, "peak GB": peak_kb / 2**20}


def browse(path: Path) -> str:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 860})
        started = time.perf_counter()
        page.goto(path.as_uri())
        opened = time.perf_counter() - started
        recolour = max(page.evaluate(DRAWN, view) for view in (1, 2, 0))
        zoom = max(page.evaluate(DRAWN, "zoom") for _ in range(5))
    return (
        f"The page is {path.stat().st_size / 1e6:.0f} MB and opens in {opened:.1f} s. The slowest "
        f"recolouring takes {recolour:.0f} ms, and the slowest step of zoom {zoom:.0f} ms."
    )


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    print(f"{hardware()}; {count:,} synthetic buildings in GeoPackages")
    with tempfile.TemporaryDirectory() as name:
        prepare(folder := Path(name), count)
        rows = [{"job": job, **run_job(folder, line)} for job, line in JOBS.items()]
        print(tabulate(rows, "keys", floatfmt=".1f", tablefmt="github"))
        print(browse(folder / "out.html"))


if __name__ == "__main__":
    main()
