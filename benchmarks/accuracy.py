"""Macro F1 on the real data sets, pooled over their folds, with default settings."""

import argparse
import statistics
import tempfile
from pathlib import Path

from benchmarks.commands import data_folder, hardware
from benchmarks.folds import Dataset, evaluated, pooled_folds, with_folds
from benchmarks.slope_forest import slope_forest


def datasets() -> dict[str, Dataset]:
    banepa, graphs = data_folder() / "banepa", data_folder() / "roof-graphs"
    city = data_folder() / "amsterdam"
    heights = ["--dsm", city / "dsm.tif", "--dtm", city / "dtm_with_holes.tif"]
    return {
        "amsterdam": Dataset(city / "buildings.gpkg", "roof_shape", heights),
        "banepa": Dataset(banepa / "materials.gpkg", "material", ["--image", banepa / "tiles"]),
        "roof-graphs": Dataset(
            graphs / "roofs.gpkg", "roof_type", ["--image", graphs / "sheet.tif"]
        ),
    }


def main() -> None:
    known = datasets()
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `init`.")
    parser.add_argument("--data", action="append", choices=known)
    parser.add_argument("--preset", action="append", help="fast by default")
    arguments, init_options = parser.parse_known_args()
    print(hardware())
    for name in arguments.data or known:
        dataset = known[name]
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            for preset, pooled in pooled_folds(
                dataset, folder, arguments.preset or ["fast"], init_options
            ).items():
                print(
                    f"{name}, {preset}: macro F1 {pooled.scores.macro_f1} on "
                    f"{pooled.scores.count:,}; `train` took "
                    f"{statistics.mean(pooled.train_seconds):.0f} s a fold",
                    flush=True,
                )
            if dataset.rasters[0] == "--dsm":
                baseline = slope_forest(with_folds(dataset), dataset.target, dataset.rasters[1])
                scores = evaluated(baseline, dataset, folder / "baseline.gpkg")
                print(f"{name}, forest on slope histograms: macro F1 {scores.macro_f1}", flush=True)


if __name__ == "__main__":
    main()
