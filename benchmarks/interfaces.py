"""Time every command, and its Python function, on a synthetic island and on ten of them."""

import argparse
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import rasterio
import rasterio.shutil
import shapely
from tabulate import tabulate

from benchmarks.commands import Run, hardware, python
from roofsight_demo.files import write_island

BUILDINGS, SEED = 1000, 77
# As in a notebook, the libraries are loaded before the clock starts. A stop ends `ui`.
CALL = """
import json, signal, sys, time, roofsight, roofsight_gates.suite
name, arguments, options = json.loads(sys.argv[1])
signal.signal(signal.SIGTERM, signal.default_int_handler)
function, started = getattr(roofsight, name), time.perf_counter()
function(*arguments, **options)
print(time.perf_counter() - started)
"""


def write_data(folder: Path, islands: int) -> None:
    """The island again and again, from west to east. A fifth of the buildings have labels."""
    if not (drawn := folder.parent / "drawn").exists():
        write_island(drawn, BUILDINGS, seed=SEED)
    truth, parts = gpd.read_file(drawn / "truth.gpkg"), []
    for name in ("image.tif", "dsm.tif", "dtm.tif", "cube.bsq"):
        (kind := folder / Path(name).stem).mkdir(parents=True)
        for number in range(islands):
            rasterio.shutil.copyfiles(drawn / name, copy := kind / f"{number}-{name}")
            with rasterio.open(copy, "r+") as dataset:
                width_m = dataset.bounds.right - dataset.bounds.left
                dataset.transform = (
                    rasterio.Affine.translation(number * 1000, 0) @ dataset.transform
                )
    assert width_m < 1000
    for number in range(islands):
        moved = truth.set_geometry(truth.translate(number * 1000))
        parts.append(moved.assign(building=f"{number}-" + truth.building))
    every = pd.concat(parts, ignore_index=True)
    every.to_file(folder / "truth.gpkg")
    every[["building", "geometry"]].to_file(folder / "buildings.gpkg")
    every[::5].to_file(folder / "labels.gpkg")
    every[1::50][["building", "material"]].to_csv(folder / "more.csv", index=False)
    wards = [shapely.box(*part.total_bounds) for part in parts]
    gpd.GeoSeries(wards, crs=every.crs).to_file(folder / "wards.gpkg")


def jobs(data: Path, islands: int) -> dict[str, tuple[str, list[str], dict[str, Any]]]:
    """By title: the command, its arguments and its options. Later ones use what earlier made."""
    image, cube = {"image": f"{data}/image"}, {"cube": f"{data}/cube"}
    footprints, truth = {"footprints": f"{data}/buildings.gpkg"}, {"truth": f"{data}/truth.gpkg"}
    labels = {"labels": f"{data}/labels.gpkg", "target": "material", "id_column": "building"}
    heights = {"dsm": f"{data}/dsm", "dtm": f"{data}/dtm"}
    zones, roofs = {"zones": f"{data}/wards.gpkg"}, ["roofs.gpkg"]
    job = json.dumps({"all": footprints | image})
    quick = ["train.epochs=4", "promotion.min_f1=0", "promotion.min_kappa=-1"]
    drawn = {"labels": truth["truth"], "task": "segment", "set": [*quick, "segment.steps=60"]}
    return {
        "demo": ("demo", [], {"buildings": 150 * islands}),
        "weights": ("weights", [], {"out": "weights"}),
        "init": (
            "init",
            ["town"],
            labels | image | footprints | {"set": [*quick, f"scoring.jobs={job}"]},
        ),
        "check": ("check", ["town"], {}),
        "train": ("train", ["town"], {}),
        "train, with nothing to do": ("train", ["town"], {}),
        "tables": ("tables", ["town"], {}),
        "export": ("export", ["town"], {"out": "bundle"}),
        "score": ("score", ["bundle"], footprints | image | {"out": "roofs.gpkg"}),
        "ci score": ("ci_score", ["town"], {}),
        "heights": ("heights", [], footprints | heights | {"out": "heights.gpkg"}),
        "evaluate": ("evaluate", roofs, truth),
        "review": (
            "review",
            roofs,
            {"project": "town", "count": 20 * islands, "out": "queue.gpkg"},
        ),
        "totals": ("totals", roofs, zones | truth | {"assume_random": True, "out": "totals.csv"}),
        "profile": ("profile", [], {"out": "profile.yaml"}),
        "risk": ("risk", roofs, {"hazard": "flood", "dtm": heights["dtm"], "out": "risk.gpkg"}),
        "change": ("change", [*roofs, "risk.gpkg"], {"out": "change.gpkg"}),
        "exposure": ("exposure", roofs, zones | {"out": "exposure"}),
        "report": ("report", ["risk.gpkg"], image | {"out": "map.html"}),
        "add": ("add", ["town"], {"labels": f"{data}/more.csv"}),
        "ci retrain": ("ci_retrain", ["town"], {}),
        "train, to register that": ("train", ["town"], {}),
        "promote": ("promote", ["town"], {"force": True, "reason": "timing"}),
        "rollback": ("rollback", ["town"], {}),
        "runs": ("runs", ["town"], {}),
        "ui": ("ui", ["town"], {"browser": False}),
        "init, segment": ("init", ["camp"], drawn | image),
        "train, segment": ("train", ["camp"], {}),
        "score, segment": ("score", ["camp"], image | {"out": "found.gpkg"}),
        "init, spectral": ("init", ["survey"], labels | cube | {"task": "spectral"}),
        "train, spectral": ("train", ["survey"], {}),
        "score, spectral": ("score", ["survey"], footprints | cube | {"out": "materials.gpkg"}),
    }


def as_command(name: str, arguments: list[str], options: dict[str, Any]) -> list[str]:
    words = ["-m", "roofsight", *name.split("_"), *arguments]
    for key, value in options.items():
        option = f"--{'no-' * (value is False)}{key.replace('_', '-')}"
        for each in value if isinstance(value, list) else [value]:
            words.append(option if isinstance(each, bool) else f"{option}={each}")
    return words


def timed(folder: Path, is_command: bool, job: Any) -> Run:
    folder.mkdir(exist_ok=True)
    until = "MLflow is at" if job[0] == "ui" else None
    if is_command:
        return python(*as_command(*job), folder=folder, until=until)
    run = python("-c", CALL, json.dumps(job), folder=folder, until=until)
    return Run(float(run.output.split()[-1]), "", run.peak_gb)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder in which a stopped run carries on")
    arguments, rows = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        (folder := (arguments.keep or Path(scratch)).resolve()).mkdir(exist_ok=True)
        record = folder / "times.json"
        times = json.loads(record.read_text()) if record.exists() else {}
        for is_command, islands in ((True, 1), (True, 10), (False, 1), (False, 10)):
            if not (data := folder / f"data-{islands}").joinpath("wards.gpkg").exists():
                shutil.rmtree(data, ignore_errors=True)
                write_data(data, islands)
            column = f"{'command' if is_command else 'function'}, {islands * BUILDINGS:,}"
            for title, job in jobs(data, islands).items():
                if (key := f"{column}: {title}") not in times:
                    run = timed(folder / column, is_command, job)
                    times[key] = f"{run.seconds:.1f} s, {run.peak_gb:.1f} GB"
                    record.write_text(json.dumps(times, indent=0))
                rows.setdefault(title, {"": title})[column] = times[key]
    print(hardware(), tabulate(rows.values(), "keys", tablefmt="github"), sep="\n")


if __name__ == "__main__":
    main()
