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
from ruamel.yaml import YAML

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
    inventory: gpd.GeoDataFrame
    """Indexed as the labels are."""


def pooled_folds(
    dataset: Dataset, folder: Path, presets: Sequence[str], init_options: Sequence[str] = ()
) -> dict[str, Pooled]:
    """By preset. They follow each other in one project, so they share its split, and a later one
    does not train again a network that an earlier one has. Bundles stay as ``FOLD-PRESET``."""
    roofs, target = with_folds(dataset), ("--target", dataset.target)
    inventories: dict[str, list] = {preset: [] for preset in presets}
    seconds: dict[str, list[float]] = {preset: [] for preset in presets}
    for fold, held_out in roofs.groupby("fold"):
        project, labels, footprints, out = (
            folder / f"{fold}-{name}"
            for name in ("project", "labels.gpkg", "footprints.gpkg", "inventory.gpkg")
        )
        roofs.drop(held_out.index)[[dataset.target, "geometry"]].to_file(labels)
        held_out[["geometry"]].to_file(footprints)
        roofsight("init", project, "--labels", labels, *dataset.rasters, *target, *init_options)
        for preset in presets:
            params = (yaml := YAML()).load(project / "params.yaml")
            params["preset"] = preset
            yaml.dump(params, project / "params.yaml")
            seconds[preset].append(roofsight("train", project).seconds)
            inputs = ("--footprints", footprints, *dataset.rasters)
            roofsight("score", project / "bundle", *inputs, "--out", out, "--overwrite")
            inventories[preset].append(gpd.read_file(out, layer=0).set_axis(held_out.index))
            shutil.copytree(project / "bundle", folder / f"{fold}-{preset}")
            chosen = json.loads((project / "bundle/manifest.json").read_text())["lineage"]["model"]
            print(f"fold {fold}, {preset}: {seconds[preset][-1]:.0f} s, {chosen}", file=sys.stderr)
        shutil.rmtree(project, ignore_errors=True)
    return {
        preset: Pooled(
            evaluated(pd.concat(inventories[preset]), dataset, folder / f"{preset}.gpkg"),
            seconds[preset],
            pd.concat(inventories[preset]),
        )
        for preset in presets
    }


def with_folds(dataset: Dataset) -> gpd.GeoDataFrame:
    """A data set with no folds of its own gets four strips of equal count, west to east."""
    roofs = gpd.read_file(dataset.labels)
    return (
        roofs if "fold" in roofs else roofs.assign(fold=pd.qcut(roofs.centroid.x, 4, labels=False))
    )


def evaluated(inventory: gpd.GeoDataFrame, dataset: Dataset, path: Path) -> Scores:
    inventory.to_file(path)
    report = roofsight(
        "evaluate", path, "--truth", dataset.labels, "--target", dataset.target, "--json"
    )
    scores = Scores(**json.loads(report.output)[dataset.target]["overall"])
    if scores.count != len(inventory):
        print(f"Only {scores.count} of {len(inventory)} buildings were scored.", flush=True)
    return scores
