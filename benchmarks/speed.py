"""Time whole `score` processes on large scenes, beside the plain loop and the limits."""

import argparse
import json
import tempfile
from pathlib import Path

from tabulate import tabulate

from benchmarks.commands import hardware, python, roofsight
from benchmarks.models import bundle_for
from benchmarks.plain_training import EPOCHS
from benchmarks.scenes import Builder
from benchmarks.town import load_town
from roofsight_serving.devices import gpu_count

_BASE = "tiled DEFLATE"


def measure(folder: Path, count: int, wanted: list[str] | None) -> None:
    town = load_town(folder)
    scenes = Builder(town, folder, count).scenes()
    jobs = [(name, "default") for name in scenes]
    jobs += [("with heights", "with heights"), (_BASE, "ResNet50")]
    jobs = [job for job in jobs if not wanted or set(job) & set(wanted)]
    bundles = {model: bundle_for(model, town, folder) for model in dict(map(reversed, jobs))}
    base, rows = scenes[_BASE](), []
    plain = json.loads(python("-m", "benchmarks.plain_loop", base.image, base.footprints).output)
    print(f"{hardware()}; {count:,} buildings from {town.name}\nplain loop: {plain}", flush=True)
    for name, model in jobs:
        options = [bundles[model], *scenes[name]().options]
        limits = json.loads(python("-m", "benchmarks.limits", *options).output)
        # The barely trained models may well find a scene strange, which changes no timing.
        out = ["--out", folder / "roofs.gpkg", "--overwrite", "--accept-drift"]
        run = roofsight("score", *options, *out)
        rate = count / run.seconds
        rows.append(
            {"scene": name, "model": model, **limits, "score": rate}
            | {"% of limit": 100 * rate / limits["limit"], "times plain": rate / plain["rate"]}
            | {"MB": 1000 * run.peak_gb}
        )
    print(tabulate(rows, "keys", floatfmt=".1f", tablefmt="github"))

    if "default" in bundles and not wanted:
        project = bundles["default"].parent
        chips = json.loads((project / "reports/data.json").read_text())["buildings"]["train"]
        ours = float((project / "seconds.txt").read_text())
        theirs = EPOCHS * chips / float(python("-m", "benchmarks.plain_training").output)
        print(f"train: {ours:.0f} s; the paper's recipe, at one learning rate: {theirs:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--buildings", type=int, default=500_000 if gpu_count() else 20_000)
    parser.add_argument("--only", action="append", help="a scene or a model; may be repeated")
    parser.add_argument("--keep", type=Path, help="a folder that keeps scenes and models for reuse")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := (arguments.keep or Path(scratch)).resolve()).mkdir(exist_ok=True)
        measure(folder, arguments.buildings, arguments.only)


if __name__ == "__main__":
    main()
