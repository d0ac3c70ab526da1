"""The roof-fusion paper's tables 2, 3 and 4, for a trained project."""

from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from roofsight_geo.cutter import LEAST_SEEN
from roofsight_geo.footprints import measure_footprints
from roofsight_geo.rasters import HEIGHTS, IMAGE
from roofsight_geo.reading import HAS_HEIGHTS, cut_chips
from roofsight_metrics.scores import score_labels
from roofsight_metrics.splits import HOLDOUT, RANDOM, TEST
from roofsight_models.classify.ensemble import Ensemble
from roofsight_models.classify.member import Member
from roofsight_pipelines import project as files
from roofsight_pipelines.paper_tables import SHIPPED, as_text
from roofsight_pipelines.plan import load_ensemble, read_plan
from roofsight_pipelines.project import Project
from roofsight_pipelines.surveys import by_survey
from roofsight_pipelines.tables import labels_of
from roofsight_serving.bundle import open_bundle


@dataclass(frozen=True)
class Tables:
    classes: pd.DataFrame
    """Table 2: labels by class, survey and side."""
    networks: pd.DataFrame
    """Table 3: each network by itself, in per cent."""
    fusion: pd.DataFrame
    """Table 4: each fusion."""

    @property
    def numbered(self) -> dict[int, pd.DataFrame]:
        return {2: self.classes, 3: self.networks, 4: self.fusion}

    def __str__(self) -> str:
        titled = {
            "Table 2. Labels by class, survey and side": self.classes,
            "Table 3. Each network on the spatial test side (%)": self.networks,
            "Table 4. Fusion on the spatial test side (%)": self.fusion,
        }
        return as_text(titled, "None: it needs imagery and heights.")


def make_tables(project: Project) -> Tables:
    test, classes = gpd.read_parquet(project / files.TEST), read_plan(project, Member).classes
    model, labels = load_ensemble(project, every=True), labels_of(test)
    votes, shown = _votes(project, model, test)
    slices = {
        f"F1 held out: {name}": (test.side == HOLDOUT) & (test.survey == name)
        for name in test.survey.unique()
    }
    rows: dict[bool, list[dict[str, Any]]] = {True: [], False: []}
    for (target, number), vote in votes.items():
        blend = model.fusion.blends[target]
        expert = blend.experts[number]
        sources = {model.members[each].view.source for each in expert.members} or {HEIGHTS}
        usable = labels[target].notna() & np.all([shown[source] for source in sources], axis=0)
        answers = pd.DataFrame(
            {"label": labels[target], "vote": np.array(classes[target])[vote], "block": test.block}
        )
        parts = {TEST: test.side == TEST, "F1 random split": test.side == RANDOM, **slices}
        scores = {
            name: score_labels(part.label, part.vote, classes[target], part.block)
            for name, chosen in parts.items()
            if len(part := answers[usable & chosen])
        }
        row: dict[str, Any] = {
            "target": target,
            "model": expert.title + SHIPPED * (expert in blend.chosen()),
        }
        if spatial := scores.pop(TEST, None):
            row["F1"] = spatial.macro_f1.value
            for figure in ("precision", "recall"):
                row[figure] = np.mean(
                    [getattr(each, figure).value for each in spatial.per_class.values()]
                )
            row["accuracy"] = spatial.accuracy.value
        row |= {name: each.macro_f1.value for name, each in scores.items()}
        if "F1" in row and "F1 random split" in row:
            row["overstated by"] = row["F1 random split"] - row["F1"]
        rows[expert.kind == "network"].append(
            {k: round(100 * v, 2) if isinstance(v, float) else v for k, v in row.items()}
        )
    return Tables(_class_table(project, test), pd.DataFrame(rows[True]), pd.DataFrame(rows[False]))


def _votes(
    project: Project, model: Ensemble, test: Any
) -> tuple[dict[tuple[str, int], Any], dict[str, Any]]:
    levels = open_bundle(project / files.BUNDLE).manifest.inputs.white_levels
    footprints = measure_footprints(test.geometry)
    votes: dict[tuple[str, int], Any] = {}
    shown = {source: np.zeros(len(test), bool) for source in (IMAGE, HEIGHTS)}
    for rows, _, rasters in by_survey(project, test):
        whites = rasters.image.whites(levels) if rasters.image else []
        for chips in cut_chips(rasters, footprints[rows], model.views, whites, batch=16):
            here = rows[chips.rows]
            shown[IMAGE][here] = chips.seen >= LEAST_SEEN
            shown[HEIGHTS][here] = shown[IMAGE][here] & (chips.inputs.get(HAS_HEIGHTS, 0) > 0)
            for key, vote in model.votes(chips.inputs).items():
                votes.setdefault(key, np.zeros(len(test), int))[here] = vote
    return votes, shown


def _class_table(project: Project, test: Any) -> Any:
    learning = pd.read_parquet(project / files.FOOTPRINTS, columns=["survey", "side"])
    roofs = pd.concat(
        [learning.join(pd.read_parquet(project / files.LABELS)), test], ignore_index=True
    )
    parts = {
        target: pd.concat(
            [
                pd.crosstab(column, "survey " + roofs.survey),
                pd.crosstab(column, roofs.side, margins=True, margins_name="total"),
            ],
            axis=1,
        ).drop("total")
        for target, column in labels_of(roofs).items()
    }
    return (
        pd.concat(parts, names=["target", "class"])
        .fillna(0)
        .astype(int)
        .rename_axis(columns=None)
        .reset_index()
    )
