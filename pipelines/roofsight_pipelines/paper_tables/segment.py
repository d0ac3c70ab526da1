"""The dwelling-segmentation paper's tables 1 and 2, for a trained project."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from roofsight_geo.instances import pixel_classes
from roofsight_models.segment.checking import predict_tiles
from roofsight_models.segment.member import Segmenter
from roofsight_models.segment.tiles import TESTING, Tiles
from roofsight_pipelines.choice import read_choice
from roofsight_pipelines.paper_tables import SHIPPED, as_text, read_test_side
from roofsight_pipelines.plan import read_plan
from roofsight_pipelines.project import Project
from roofsight_pipelines.tables import labels_of
from roofsight_pipelines.tiling import Tiling, load_segmenter, read_tiles, write_tiles


@dataclass(frozen=True)
class DwellingTables:
    multiclass: pd.DataFrame
    """Table 1: over the classes and the background, each weighted by its pixels."""
    binary: pd.DataFrame
    """Table 2: dwelling against no dwelling."""

    @property
    def numbered(self) -> dict[int, pd.DataFrame]:
        return {1: self.multiclass, 2: self.binary}

    def __str__(self) -> str:
        titled = {
            "Table 1. Multiclass segmentation of the test pixels": self.multiclass,
            "Table 2. Dwelling against no dwelling": self.binary,
        }
        return as_text(titled)


def make_dwelling_tables(project: Project) -> DwellingTables:
    plan, test = read_plan(project, Segmenter), read_test_side(project)
    columns = [pd.Index(c).get_indexer(labels_of(test)[t]) for t, c in plan.classes.items()]
    labels = np.array(columns or [np.zeros(len(test), int)]).T
    size = max(sum(map(len, plan.classes.values())), 1) + 1
    chosen, rows = read_choice(project).used[0], []
    with TemporaryDirectory(dir=project.scratch, ignore_cleanup_errors=True) as scratch:
        write_tiles(project, test, Tiling.of(plan.members[0]), folder := Path(scratch, "tiles"))
        tiles = read_tiles(folder, labels)
        for number, member in enumerate(plan.members):
            confusion = _confusion(load_segmenter(project, number), tiles, size)
            rows.append(
                {"model": member.title + SHIPPED * (number == chosen), **pixel_figures(confusion)}
            )
    table = pd.DataFrame(rows)
    return DwellingTables(table.iloc[:, :3], table.iloc[:, [0, 3, 4, 5]])


def pixel_figures(confusion: Any) -> dict[str, float]:
    """Rows are the background, each class, and buildings with no class; columns lack the last."""
    named = confusion[:-1]
    hits, true = np.diag(named), named.sum(axis=1)
    iou = hits / (true + named.sum(axis=0) - hits).clip(1)
    both = confusion[1:, 1:].sum()
    return {
        "weighted accuracy (%)": round(100 * hits.sum() / max(true.sum(), 1), 2),
        "weighted IoU": round(iou @ true / max(true.sum(), 1), 3),
        "accuracy (%)": round(100 * (both + confusion[0, 0]) / max(confusion.sum(), 1), 2),
        "precision": round(both / max(confusion[:, 1:].sum(), 1), 3),
        "recall": round(both / max(confusion[1:].sum(), 1), 3),
    }


def _confusion(network: Any, tiles: Tiles, size: int) -> Any:
    counts = np.zeros((size + 1) * size, int)
    true_of = np.append(0, np.where(tiles.labels < 0, size, tiles.labels + 1))
    for tile in tiles.holding(TESTING):
        is_tested = tiles.side[tile][tiles.own] == TESTING
        found = pixel_classes(predict_tiles(network, tiles, [tile])[0][tiles.own][is_tested])
        true = true_of[tiles.building[tile][tiles.own][is_tested]]
        counts += np.bincount(true * size + found, minlength=len(counts))
    return counts.reshape(size + 1, size)
