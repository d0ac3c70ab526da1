"""Time a segmenter's whole `score` process on a large mosaic, beside the plain sliding window."""

import argparse
import math
import tempfile
from pathlib import Path

from benchmarks.commands import hardware, python, roofsight
from benchmarks.scenes import Builder
from benchmarks.town import load_town
from roofsight_geo.mosaic import open_mosaic


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path, help="such as `benchmarks.segmenting --keep` leaves")
    parser.add_argument("--side", type=int, default=40_000, help="of a square of the same area")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        town = load_town(folder := Path(name))
        copies = math.ceil(arguments.side**2 / town.pixels[0].size)
        image = Builder(town, folder, copies * len(town.footprints)).many_files()
        first = open_mosaic(image).rasters[0]
        km2 = (first.resolution_m() / 1000) ** 2
        plain = float(python("-m", "benchmarks.plain_window", first.path).output) * km2
        outputs = ["--out", folder / "found.gpkg", "--class-raster", folder / "classes.tif"]
        run = roofsight("score", arguments.bundle, "--image", image, *outputs)
    ours = copies * town.pixels[0].size * km2 / run.seconds
    print(
        f"{hardware()}\n{run.output}{copies * town.pixels[0].size / 1e6:,.0f} megapixels in "
        f"{run.seconds:.0f} s and {run.peak_gb:.2f} GB: {ours:.4f} km²/s, "
        f"{ours / plain:.1f} times the plain window's {plain:.4f}"
    )


if __name__ == "__main__":
    main()
