"""How `score` grows in time and memory, up to a million buildings and one of over a kilometre.

A small network stands in for the default, whose memory does not depend on the job.
"""

import argparse
import tempfile
from pathlib import Path

from tabulate import tabulate

from benchmarks.commands import hardware, roofsight
from benchmarks.models import bundle_for
from benchmarks.scenes import Builder, Scene
from benchmarks.town import load_town


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=int, nargs="*", default=[100_000, 1_000_000])
    parser.add_argument("--keep", type=Path, help="a folder that keeps scenes and models for reuse")
    arguments, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        (folder := (arguments.keep or Path(scratch)).resolve()).mkdir(exist_ok=True)
        town, out = load_town(folder), ["--out", folder / "roofs.gpkg", "--overwrite"]
        for count in arguments.counts:
            builder = Builder(town, folder, count)
            scene = Scene(builder.many_files(), builder.footprints(giant=True))
            run = roofsight("score", bundle_for("small", town, folder), *scene.options, *out)
            rows.append({"buildings": count, "seconds": run.seconds, "GB": run.peak_gb})
    print(hardware(), tabulate(rows, "keys", floatfmt=".2f", tablefmt="github"), sep="\n")


if __name__ == "__main__":
    main()
