"""The protocol of every accuracy benchmark.

Each fold is held out in turn. A project is made from the other folds' labels with the public
commands, and scores the held-out footprints, whose labels it never gets. The predictions of all
folds are pooled and given to ``roofsight evaluate``.
"""

import json
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import pandas as pd

from benchmarks.commands import roofsight
from roofsight_metrics.scores import Scores


@dataclass(frozen=True)
class Dataset:
    labels: Path
    target: str
    rasters: Sequence[object]
    """As command-line options."""


@dataclass(frozen=True)
class Pooled:
    scores: Scores
    train_seconds: list[float]


def pooled_folds(dataset: Dataset, folder: Path, init_options: Sequence[str] = ()) -> Pooled:
    roofs, target = gpd.read_file(dataset.labels), ("--target", dataset.target)
    inventories, seconds = [], []
    for fold, held_out in roofs.groupby("fold"):
        project, labels, footprints, out = (
            folder / f"{fold}-{name}"
            for name in ("project", "labels.gpkg", "footprints.gpkg", "inventory.gpkg")
        )
        roofs.drop(held_out.index)[[dataset.target, "geometry"]].to_file(labels)
        held_out[["geometry"]].to_file(footprints)
        roofsight("init", project, "--labels", labels, *dataset.rasters, *target, *init_options)
        seconds.append(roofsight("train", project).seconds)
        roofsight("score", project, "--footprints", footprints, *dataset.rasters, "--out", out)
        inventories.append(gpd.read_file(out))
        shutil.rmtree(project, ignore_errors=True)
        print(f"fold {fold}: trained in {seconds[-1]:.0f} s", file=sys.stderr)
    pd.concat(inventories).to_file(pooled := folder / "pooled.gpkg")
    report = roofsight("evaluate", pooled, "--truth", dataset.labels, *target, "--json")
    scores = Scores(**json.loads(report.output)[dataset.target]["overall"])
    if scores.count != len(roofs):
        sys.exit(f"Only {scores.count} of {len(roofs)} buildings were scored.")
    return Pooled(scores, seconds)
