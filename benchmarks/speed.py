"""Time whole commands on banepa, and `score` beside the plain loop in the same run."""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from benchmarks.accuracy import datasets
from benchmarks.commands import hardware, python, roofsight
from benchmarks.scenes import repeated_town


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--buildings", type=int, default=10_000)
    count, banepa = parser.parse_args().buildings, datasets()["banepa"]
    print(hardware())
    print(f"--help: {statistics.median(roofsight('--help').seconds for _ in range(9)):.2f} s")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        project, out = folder / "town", folder / "inventory.gpkg"
        labels = ("--labels", banepa.labels, "--target", banepa.target)
        print(f"init: {roofsight('init', project, *labels, *banepa.rasters).seconds:.1f} s")
        print(f"train: {roofsight('train', project).seconds:.0f} s")
        print(f"train, unchanged: {roofsight('train', project).seconds:.1f} s", flush=True)

        image, footprints = repeated_town(folder, count)
        plain = json.loads(python("-m", "benchmarks.plain_loop", image, footprints).output)
        ours = roofsight(
            "score", project, "--image", image, "--footprints", footprints, "--out", out
        )
    print(
        f"plain loop: {plain['rate']:.1f} buildings/s on {plain['buildings']:,} "
        f"(batch {plain['batch']}, {plain['workers']} workers)\n"
        f"score: {count / ours.seconds:.0f} buildings/s on {count:,}, "
        f"{count / ours.seconds / plain['rate']:.1f} times the plain loop"
    )


if __name__ == "__main__":
    main()
