"""Macro F1 on the real data sets, pooled over their folds, with default settings."""

import argparse
import statistics
import tempfile
from pathlib import Path

from benchmarks.commands import data_folder, hardware
from benchmarks.folds import Dataset, pooled_folds


def datasets() -> dict[str, Dataset]:
    banepa, graphs = data_folder() / "banepa", data_folder() / "roof-graphs"
    return {
        "banepa": Dataset(banepa / "materials.gpkg", "material", ["--image", banepa / "tiles"]),
        "roof-graphs": Dataset(
            graphs / "roofs.gpkg", "roof_type", ["--image", graphs / "sheet.tif"]
        ),
    }


def main() -> None:
    known = datasets()
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `init`.")
    parser.add_argument("--data", action="append", choices=known)
    arguments, init_options = parser.parse_known_args()
    print(hardware())
    for name in arguments.data or known:
        with tempfile.TemporaryDirectory() as folder:
            pooled = pooled_folds(known[name], Path(folder), init_options)
        print(
            f"{name}: macro F1 {pooled.scores.macro_f1} on {pooled.scores.count:,} buildings; "
            f"`train` took {statistics.mean(pooled.train_seconds):.0f} s a fold",
            flush=True,
        )


if __name__ == "__main__":
    main()
