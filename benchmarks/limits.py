"""The two limits of a scoring job, in buildings a second: the network alone, and cutting alone."""

import argparse
import json
import time
from pathlib import Path

from roofsight_geo.footprints import measure_footprints
from roofsight_geo.layers import read_layer
from roofsight_geo.rasters import RasterOptions, open_rasters
from roofsight_geo.reading import cut_chips
from roofsight_serving.bundle import open_bundle
from roofsight_serving.engine import Execution, Local
from roofsight_serving.roofs import roof_job, survey
from roofsight_serving.runtime import load_network

_CUT, _NETWORK_S = {"cpu": 6000, "cuda": 100_000}, 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    for name in ("footprints", "image", "dsm"):
        parser.add_argument(f"--{name}", default=[])
    arguments = parser.parse_args()
    bundle = open_bundle(arguments.bundle)
    network = load_network(bundle, "auto")
    rasters = open_rasters(RasterOptions(image=arguments.image, dsm=arguments.dsm))
    shapes = read_layer(arguments.footprints).frame.geometry
    north_first = shapes.iloc[(-shapes.bounds.maxy).argsort()]
    footprints = measure_footprints(north_first[: _CUT[network.device]])
    job = roof_job(bundle.manifest, rasters)

    started = time.perf_counter()
    survey(job, footprints, "", Execution(Local(None)))
    cutting = len(footprints) / (time.perf_counter() - started)

    count = 32 * network.batch
    (chips,) = cut_chips(rasters, footprints[:count], job.views, job.whites, batch=count)
    network.on_all_cores(chips.inputs)
    started, done = time.perf_counter(), 0
    while (seconds := time.perf_counter() - started) < _NETWORK_S:
        network.on_all_cores(chips.inputs)
        done += len(chips.rows)
    alone = done / seconds
    # On a CPU the two share the cores. With a GPU they run side by side.
    limit = 1 / (1 / alone + 1 / cutting) if network.device == "cpu" else min(alone, cutting)
    how = f"{network.device}, {network.precision}"
    print(json.dumps({"run on": how, "network": alone, "cutting": cutting, "limit": limit}))


if __name__ == "__main__":
    main()
