"""What `review` is worth on banepa: learning curves, and wrong labels found."""

import argparse
import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from benchmarks.accuracy import datasets
from benchmarks.commands import hardware, roofsight
from roofsight_geo.footprints import measure_footprints
from roofsight_geo.rasters import RasterOptions, open_rasters
from roofsight_metrics.sampling import candidates, diverse, doubt_of
from roofsight_metrics.scores import macro_f1
from roofsight_pipelines.describing import describe_roofs
from roofsight_pipelines.project import open_project

BATCH, MOST, SEEDS = 25, 400, 5


def curves(features: np.ndarray, labels: np.ndarray, fold: np.ndarray) -> pd.DataFrame:
    """Macro F1 pooled over the folds. A linear probe learns, or each point would take minutes."""
    scaled, rows = StandardScaler().fit_transform(features), []
    for seed, how in ((seed, how) for seed in range(SEEDS) for how in ("random", "queue")):
        answers = np.zeros((MOST // BATCH, len(labels)), int)
        for held_out in (fold == each for each in np.unique(fold)):
            is_known, doubt = np.zeros(len(labels), bool), None
            for step in range(len(answers)):
                pool = np.flatnonzero(~held_out & ~is_known)
                if how == "random":
                    picked = np.random.default_rng([seed, step]).permutation(pool)[:BATCH]
                else:
                    near = pool[
                        candidates(doubt if doubt is None else doubt[pool], len(pool), BATCH, seed)
                    ]
                    picked = near[
                        diverse(
                            features[near], doubt if doubt is None else doubt[near], BATCH, seed
                        )
                    ]
                is_known[picked] = True
                probe = LogisticRegression(C=0.01).fit(scaled[is_known], labels[is_known])
                chances = probe.predict_proba(scaled)
                answers[step, held_out] = chances[held_out].argmax(axis=1)
                doubt = doubt_of([chances], np.zeros(len(labels), bool))
        rows += [(how, BATCH * (n + 1), macro_f1(labels, a, 2)) for n, a in enumerate(answers)]
    table = pd.DataFrame(rows, columns=["how", "labels", "F1"])
    return table.groupby(["labels", "how"]).F1.agg(["mean", "std"]).unstack().round(3)


def measure(folder: Path) -> None:
    banepa, project = datasets()["banepa"], folder / "project"
    roofs = gpd.read_file(banepa.labels)[["material", "fold", "geometry"]]
    flipped = np.random.default_rng(0).permutation(len(roofs))[: len(roofs) // 10]
    labels = roofs.assign(number=np.arange(len(roofs)))
    labels.loc[flipped, "material"] = labels.material.map(
        {"metal": "concrete", "concrete": "metal"}
    )
    labels.to_file(folder / "flipped.gpkg")
    if not project.exists():
        columns = ["--target", "material", "--id-column", "number"]
        roofsight("init", project, "--labels", folder / "flipped.gpkg", *banepa.rasters, *columns)
    roofsight("train", project)
    mapped = banepa.labels.with_name("buildings_as_mapped.geojson")
    out = ["--out", folder / "queue.gpkg", "--overwrite"]
    run = roofsight("review", mapped, "--project", project, "--count", 100, *out)
    first = gpd.read_file(folder / "queue-suspects.gpkg", layer=0).number.astype(int)[
        : round(0.15 * len(roofs))
    ]
    print(f"{hardware()}\n`review` took {run.seconds:.0f} s")
    print(
        f"{np.isin(flipped, first).mean():.1%} of {len(flipped)} flipped labels in the first 15%",
        flush=True,
    )

    rasters = open_rasters(RasterOptions(image=banepa.rasters[1]))
    rows, features = describe_roofs(
        open_project(project), rasters, measure_footprints(roofs.geometry)
    )
    print(curves(features, pd.factorize(roofs.material)[0][rows], roofs.fold.to_numpy()[rows]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the project")
    with tempfile.TemporaryDirectory() as scratch:
        (folder := (parser.parse_args().keep or Path(scratch)).resolve()).mkdir(exist_ok=True)
        measure(folder)


if __name__ == "__main__":
    main()
