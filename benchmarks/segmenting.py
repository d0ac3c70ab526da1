"""Building F1 and pixel IoU on banepa: trained west of pixel column 2048, and tested east of it."""

import argparse
import json
import tempfile
from pathlib import Path

import geopandas as gpd
import shapely
from rasterio.transform import array_bounds

from benchmarks.commands import data_folder, hardware, roofsight
from benchmarks.town import load_town
from roofsight_metrics.scores import Scores

_COLUMN = 2048


def trained(folder: Path, options: list[str]) -> Path:
    """The project, which never gets the eastern labels. Those are left in ``folder``."""
    town, project = load_town(folder), folder / "project"
    west, south, east, north = array_bounds(*town.pixels.shape[1:], town.transform)
    line = west + _COLUMN * town.transform.a
    mapped = gpd.read_file(data_folder() / "banepa/buildings_as_mapped.geojson")[["geometry"]]
    for name, (left, right) in {"west": (west, line), "east": (line, east)}.items():
        area = gpd.GeoDataFrame(geometry=[shapely.box(left, south, right, north)], crs=mapped.crs)
        area.to_file(folder / f"{name}-area.gpkg")
        mapped.clip(area, keep_geom_type=True).sort_index().to_file(folder / f"{name}.gpkg")
    if not project.exists():
        labels = ["--labels", folder / "west.gpkg", "--image", town.image]
        roofsight("init", project, "--task", "segment", *labels, *options)
    print(f"{hardware()}\n`train` took {roofsight('train', project).seconds:.0f} s", flush=True)
    return project


def measure(folder: Path, options: list[str]) -> None:
    bundle, image = trained(folder, options) / "bundle", data_folder() / "banepa/tiles"
    print(json.loads((bundle / "manifest.json").read_text())["lineage"]["model"])
    for how in ([], ["--square"]):
        run = roofsight(
            "score", bundle, "--image", image, "--out", folder / "found.gpkg", "--overwrite", *how
        )
        # Both sides are cut at the line, as a raster of the eastern third would be.
        area = gpd.read_file(folder / "east-area.gpkg")
        gpd.read_file(folder / "found.gpkg", layer=0).clip(area, keep_geom_type=True).to_file(
            folder / "east-found.gpkg"
        )
        truth = ["--truth", folder / "east.gpkg", "--labelled-area", folder / "east-area.gpkg"]
        report = json.loads(
            roofsight("evaluate", folder / "east-found.gpkg", *truth, "--json").output
        )
        scores = Scores(**report["outlines"]["overall"])
        print(
            f"{run.output.strip()} {how}\nbuilding F1 {scores.macro_f1}, pixel IoU "
            f"{scores.pixel_iou:.3f}, on {scores.buildings} buildings"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `init`.")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the project")
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := (arguments.keep or Path(scratch)).resolve()).mkdir(exist_ok=True)
        measure(folder, options)


if __name__ == "__main__":
    main()
