"""Score champion and challenger on the same test buildings, under old labels and new."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from roofsight_geo.inventory import PREDICTION, PROBABILITY
from roofsight_geo.labels import respell, translate
from roofsight_geo.matching import match_footprints, same_ground
from roofsight_metrics.comparison import Comparison, compare
from roofsight_metrics.scores import NOTHING, Scores, score_labels
from roofsight_metrics.splits import TEST
from roofsight_pipelines.project import Project
from roofsight_pipelines.tables import labels_of, place_of, with_labels
from roofsight_pipelines.testing import answer_buildings, predict_buildings, score_answers
from roofsight_serving.bundle import Bundle
from roofsight_serving.runtime import Network

FROZEN, CURRENT = "frozen", "current"
_Weighed = tuple[dict[str, Scores], dict[str, dict[str, Comparison]]]


@dataclass(frozen=True)
class Contestant:
    bundle: Bundle
    network: Network
    learned: Any
    """The buildings that it trained or was calibrated on."""

    @property
    def classes(self) -> dict[str, list[str]]:
        return self.bundle.manifest.judged


@dataclass(frozen=True)
class Contest:
    scores: dict[str, Scores]
    """The challenger's own, on the current labels."""
    comparisons: dict[str, dict[str, Comparison]]
    """By labels (frozen or current), then by target."""
    changed_labels: int
    """Frozen test labels that the project has since changed or withdrawn."""
    learned: int
    """Test buildings left out, since one of the two learned from them."""
    carried: Any
    """The frozen labels as they were, and the current ones for buildings that they lack."""


def read_table(content: bytes) -> Any:
    return gpd.read_parquet(io.BytesIO(content))


def hold_contest(
    project: Project, challenger: Contestant, current: Any, champion: Contestant | None, frozen: Any
) -> Contest:
    """``current`` and ``frozen`` are tables of test buildings with labels."""
    relabel = project.params.relabel
    renames = {
        target: {
            old: new
            for old, new in relabel.get(target, {}).items()
            if old.casefold() not in {name.casefold() for name in classes}
        }
        for target, classes in challenger.classes.items()
    }
    if champion and champion.bundle.manifest.task != challenger.bundle.manifest.task:
        champion = None  # There is nothing to compare, and the verdict says so.
    tables, changed, carried = {CURRENT: current}, 0, current
    if champion:
        tables[FROZEN] = _restated(frozen[frozen.side == TEST], renames, challenger.classes)
        changed, carried = _reconcile(tables[FROZEN], current)
    everyone = pd.concat(tables)
    learned = np.zeros(len(everyone), bool)
    for contestant in filter(None, (challenger, champion)):
        learned |= same_ground(everyone.geometry.to_numpy(), contestant.learned.geometry.to_numpy())
    left_out = everyone[learned].building.nunique()
    everyone = everyone[~learned]
    if everyone.empty:
        return Contest({}, {}, changed, left_out, carried)

    weigh = _weigh_outlines if challenger.bundle.manifest.dwellings else _weigh_classes
    scores, comparisons = weigh(project, challenger, champion, everyone, renames)
    return Contest(scores, comparisons, changed, left_out, carried)


def _weigh_outlines(
    project: Project,
    challenger: Contestant,
    champion: Contestant | None,
    everyone: Any,
    renames: Mapping[str, dict[str, Any]],
) -> _Weighed:
    scores: dict[str, Scores] = {}
    comparisons: dict[str, dict[str, Comparison]] = {}
    for name, table in everyone.groupby(level=0):
        manifest, table = challenger.bundle.manifest, table.droplevel(0)
        new = answer_buildings(project, manifest, challenger.network, table)
        scores = score_answers(new, manifest) if name == CURRENT else scores
        if champion is None:
            continue
        old = answer_buildings(project, champion.bundle.manifest, champion.network, table)
        comparisons[name] = {}
        for target in (each for each in challenger.classes if each in champion.classes):
            own, rival = new[new.target == target], old[old.target == target]
            restated, known = (
                respell(translate(names, renames[target]), challenger.classes[target])
                for names in (rival.predicted, pd.Series(champion.classes[target]))
            )
            both = _side_by_side(
                own.assign(challenger=own.predicted), rival.assign(champion=restated)
            )
            fair = both[both.label.isin([*known, NOTHING])]
            comparisons[name][target] = compare(fair, project.params.promotion.tolerance)
    return scores, comparisons


def _side_by_side(own: Any, rival: Any) -> Any:
    """False finds are paired by the ground that they lie on, since blocks are resampled whole."""
    keys = ["row", "label", "block", "survey", "turn"]
    own, rival = (rows.assign(turn=rows.groupby(keys[:2]).cumcount()) for rows in (own, rival))
    return own[[*keys, "challenger"]].merge(rival[[*keys, "champion"]], "outer").fillna(NOTHING)


def _weigh_classes(
    project: Project,
    challenger: Contestant,
    champion: Contestant | None,
    everyone: Any,
    renames: Mapping[str, dict[str, Any]],
) -> _Weighed:
    # A building that is in both sets with the same outline is scored once.
    codes = pd.factorize(everyone.survey + everyone.geometry.to_wkb(hex=True))[0]
    distinct = everyone.iloc[np.unique(codes, return_index=True)[1]].reset_index(drop=True)

    def predict(contestant: Contestant) -> Any:
        manifest = contestant.bundle.manifest
        columns = predict_buildings(project, manifest, contestant.network, distinct)
        return columns.iloc[codes].set_axis(everyone.index)

    new, old = predict(challenger), predict(champion) if champion else None
    labels, scores = labels_of(everyone), {}
    comparisons: dict[str, dict[str, Comparison]] = {n: {} for n in (CURRENT, FROZEN) if champion}
    for target, classes in challenger.classes.items():
        if target not in labels:
            continue
        answers = (
            everyone[["survey", "block"]]
            .assign(
                label=respell(labels[target], classes),
                challenger=new[target + PREDICTION].astype(object),
            )
            .dropna()
        )
        which = answers.index.get_level_values(0)
        if len(now := answers[which == CURRENT]):
            scores[target] = score_labels(now.label, now.challenger, classes, now.block)
        if champion and target in champion.classes:
            chances = _in_new_terms(old, target, champion.classes[target], renames[target], classes)
            # A class that is new would hand the challenger a lead that hides losses elsewhere.
            fair = answers.label.isin(chances.columns)
            answers["champion"] = chances.dropna().idxmax(axis=1) if chances.shape[1] else None
            for name in comparisons:
                rows = answers[fair & (which == name)].dropna()
                comparisons[name][target] = compare(rows, project.params.promotion.tolerance)
    return scores, comparisons


def _restated(
    frozen: Any, renames: Mapping[str, dict[str, Any]], classes: Mapping[str, list[str]]
) -> Any:
    """The frozen labels, under the names that ``relabel`` has since given their classes."""
    labels = labels_of(frozen)
    for target in labels.columns.intersection(list(classes)):
        labels[target] = respell(translate(labels[target], renames[target]), classes[target])
    return with_labels(place_of(frozen), labels)


def _in_new_terms(
    columns: Any, target: str, classes: list[str], renames: dict[str, Any], spellings: list[str]
) -> Any:
    """The champion's probabilities, with merged classes added up and dropped ones gone."""
    chances = columns[[target + PROBABILITY + name for name in classes]]
    names = respell(translate(pd.Series(classes, dtype=object), renames), spellings)
    return chances.T.groupby(names.to_numpy()).sum(min_count=1).T


def _reconcile(frozen: Any, current: Any) -> tuple[int, Any]:
    """Count the frozen labels that differ now, and add to them what is merely new."""
    partner = np.full(len(frozen), -1)
    for survey, rows in frozen.groupby("survey").indices.items():
        others = np.flatnonzero(current.survey == survey)
        found = match_footprints(
            frozen.geometry.to_numpy()[rows], current.geometry.to_numpy()[others]
        )
        partner[rows] = np.append(others, -1)[found.partner]
    before, every = labels_of(frozen), labels_of(current)
    now = every.reindex(partner).set_axis(before.index)
    shared = before.columns.intersection(every.columns)
    changed = (before[shared].notna() & (before[shared] != now[shared])).to_numpy().sum()
    kept = with_labels(place_of(frozen), before.combine_first(now))
    return int(changed), pd.concat([kept, current.drop(partner[partner >= 0])], ignore_index=True)
