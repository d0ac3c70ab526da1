"""Fusion against each source alone, and `fast` against `paper`, on a SYNTHETIC island.

Under an overcast sky its imagery hides the roofs' shapes, and its heights hide their material.
Every model learns from the western 400 buildings, and is judged on the other 600.
"""

import argparse
import json
import tempfile
from pathlib import Path

import geopandas as gpd

from benchmarks.commands import hardware, roofsight
from roofsight_demo.files import write_island
from roofsight_metrics.scores import Scores


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to paper's `init`."
    )
    parser.add_argument("--only", default="", help='such as "fast, both"')
    arguments, paper_options = parser.parse_known_args()
    print(hardware(), "(all figures are synthetic)")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        island = write_island(folder / "island", 1000, seed=3, overcast=True)
        truth, labels, unseen = (
            gpd.read_file(island.truth),
            folder / "labels.gpkg",
            folder / "unseen.gpkg",
        )
        west = truth.centroid.x < truth.centroid.x.quantile(0.4)
        truth[west].to_file(labels)
        truth[~west].to_file(unseen)
        image, heights = ["--image", island.image], ["--dsm", island.dsm, "--dtm", island.dtm]
        for name, rasters, options in (
            ("fast, imagery", image, []),
            ("fast, heights", heights, []),
            ("fast, both", image + heights, []),
            ("paper, both", image + heights, ["--preset", "paper", *paper_options]),
        ):
            if not name.startswith(arguments.only):
                continue
            project, out = folder / name.replace(", ", "-"), folder / "inventory.gpkg"
            lenient = ["--set", "promotion.min_f1=0", "--set", "promotion.min_kappa=-1"]
            targets = ["--target", "material", "--target", "shape"]
            roofsight("init", project, "--labels", labels, *rasters, *targets, *lenient, *options)
            seconds = roofsight("train", project).seconds
            roofsight(
                "score", project, "--footprints", unseen, *rasters, "--out", out, "--overwrite"
            )
            report = json.loads(roofsight("evaluate", out, "--truth", unseen, "--json").output)
            figures = (f"{t} {Scores(**each['overall']).macro_f1}" for t, each in report.items())
            print(
                f"{name}: macro F1 {', '.join(figures)}; `train` took {seconds:.0f} s", flush=True
            )


if __name__ == "__main__":
    main()
