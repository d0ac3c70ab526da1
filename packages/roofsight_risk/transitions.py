"""What became of each building between two surveys."""

from dataclasses import dataclass
from typing import Any, get_args

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from roofsight_geo.crs import Floats, Ints, moved
from roofsight_geo.inventory import (
    CONFIDENCE,
    MATCH,
    MODEL,
    OUTLINE_SCORE,
    PLAN_AREA,
    PREDICTION,
    PROBABILITY,
    SEEN,
    SOURCE,
    STATUS,
    targets_of,
)
from roofsight_geo.matching import Matches, same_ground
from roofsight_geo.roof_form import MEASURES
from roofsight_geo.themes import CHANGE, HAZARDS, TRANSITION
from roofsight_risk.answers import Answers, key
from roofsight_risk.buildings import UNCERTAIN, Buildings, words
from roofsight_risk.coverage import surrounded, within
from roofsight_risk.profile import State

STATES = list(get_args(State))
FROM, TO, CHANCE, REASON = "change_from", "change_to", "change_chance", "change_reason"
_ABSENT, _UNSEEN = "(no building)", "(not judged)"


@dataclass(frozen=True)
class Survey:
    buildings: Buildings
    classes: Answers
    states: Answers
    """In the order of ``STATES``, from best to worst."""
    area: Buildings | None
    """The ground that it saw."""

    def saw(self, others: Buildings, rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
        if self.area:
            return within(self.area, others, rows)
        return surrounded(self.buildings, others, rows)


def compare(
    before: Survey, after: Survey, matches: Matches, least_chance: float
) -> tuple[Any, dict[str, Any]]:
    """The later survey's rows and then those only in the earlier, and the columns to add."""
    old, new = before.buildings, after.buildings
    lost = np.ones(len(old), bool)
    lost[matches.partner[matches.partner >= 0]] = False
    extra = np.flatnonzero(lost)
    was = np.concatenate([matches.partner, extra])
    now = np.concatenate([np.arange(len(new)), np.full(len(extra), -1)])
    only_old, only_new = now < 0, was < 0

    shapes = moved(old.sites.shapes[extra], old.sites.crs, new.sites.crs)
    redrawn = np.zeros(len(was), bool)
    if len(extra):
        redrawn[only_old] = _overlaid(shapes, new.sites.shapes)
    if only_new.any():
        added = moved(new.sites.shapes[was[: len(new)] < 0], new.sites.crs, old.sites.crs)
        redrawn[only_new] = _overlaid(added, old.sites.shapes)
    seen = np.concatenate([before.saw(new, matches.partner < 0), after.saw(old, lost)[extra]])
    unjudged = _rows(old.unseen, was) | _rows(new.unseen, now)

    empty_before, empty_after = _rows(old.missing, was), _rows(new.missing, now)
    stood, stands = ~only_new & ~empty_before, ~only_old & ~empty_after

    first, second = _rows(before.states.chances, was), _rows(after.states.chances, now)
    start, end = first.argmax(axis=1), second.argmax(axis=1)
    joint = first[:, :, None] * second[:, None, :]
    worse, same, better = (
        (joint * mask).sum(axis=(1, 2))
        for mask in (np.triu(np.ones((3, 3)), 1), np.eye(3), np.tril(np.ones((3, 3)), -1))
    )
    judged = joint.sum(axis=(1, 2)) > 0.5
    shaky = _rows(old.has_status(UNCERTAIN), was) & _rows(new.has_status(UNCERTAIN), now)
    names = list({key(n): n for n in (*before.classes.classes, *after.classes.classes)}.values())
    (source, sure_before), (result, sure_after) = (
        _classes(survey.classes, rows, names) for survey, rows in ((before, was), (after, now))
    )
    swapped = (source != result) & (sure_before * sure_after >= least_chance) & ~shaky
    moved_chance = np.where(end > start, worse, better)
    doubted = np.where(start == end, same < 0.5, shaky | (moved_chance < least_chance))
    # The first rule that holds decides: what is said of the building, how likely it is, and why.
    rules = [
        (redrawn, "unknown", np.nan, "The outlines overlap, but are not clearly the same building"),
        (~stood & ~stands, "unknown", np.nan, "Neither survey found a building here"),
        ((stood != stands) & unjudged, "unknown", np.nan, "A survey could not see this place"),
        (only_old & ~seen, "unknown", np.nan, "The later survey may not have seen this ground"),
        (only_new & ~seen, "unknown", np.nan, "The earlier survey may not have seen this ground"),
        (~stands, "gone", np.nan, "The later survey saw this ground, and found no building"),
        (~stood, "new", np.nan, "The earlier survey saw this ground, and found no building"),
        (~judged, "unknown", np.nan, "A survey could not judge this roof"),
        (doubted, "uncertain", np.nan, "The answers are too unsure to tell whether it changed"),
        (end > start, "damaged", worse, "The roof is in a worse state than before"),
        ((end < start) & (end > 0), "patched", better, "It was roofless, and is under tarpaulin"),
        (end < start, "repaired", better, "The roof is whole again"),
        (
            swapped,
            "altered",
            sure_before * sure_after,
            "The roof is in the same state, but of another class",
        ),
        (judged, "unchanged", same, "The roof is in the same state"),
    ]
    rule = np.argmax([holds for holds, *_ in rules], axis=0)
    verdicts = [verdict for _, verdict, _, _ in rules]
    steps = [f"{a} to {b}" for a in STATES for b in STATES]
    stepped = np.isin(rule, [verdicts.index(name) for name in ("damaged", "patched", "repaired")])
    chance = np.select([rule == i for i in range(len(rules))], [each[2] for each in rules])
    columns = {
        CHANGE: words(verdicts, rule),
        TRANSITION: words(
            [*verdicts, *steps], np.where(stepped, len(rules) + 3 * start + end, rule)
        ),
        FROM: words(names, source),
        f"{FROM}_conf": sure_before.round(4),
        TO: words(names, result),
        CHANCE: chance.round(4),
        "damage_chance": np.where(judged, worse.round(4), np.nan),
        REASON: words([each[3] for each in rules], rule),
    }
    return _stacked(old, new, extra, after.classes.column), columns


def _rows(values: NDArray[Any], rows: Ints) -> NDArray[Any]:
    """The values of those rows, and zeros where the row is -1."""
    return np.concatenate([values, np.zeros_like(values[:1])])[rows]


def _classes(answers: Answers, rows: Ints, names: list[str]) -> tuple[Ints, Floats]:
    shared = [[key(name) for name in names].index(key(own)) for own in answers.classes]
    codes = np.array([*shared, -1])[np.append(answers.likeliest, -1)[rows]]
    return codes, np.append(answers.confidence, np.nan)[rows]


def _overlaid(shapes: NDArray[Any], others: NDArray[Any]) -> NDArray[np.bool_]:
    with np.errstate(invalid="ignore", divide="ignore"):  # A point has no area to share.
        return same_ground(shapely.make_valid(shapes), others)


def _stacked(old: Buildings, new: Buildings, extra: Ints, compared: str) -> Any:
    """The rows that only the earlier survey has keep the user's columns, but not their roofs."""
    frame = new.frame.reset_index(drop=True)
    if not len(extra):
        return frame
    exact = {*MEASURES, STATUS, SOURCE, SEEN, MODEL, PLAN_AREA, OUTLINE_SCORE, MATCH}
    exact |= {compared, CHANGE, TRANSITION}
    ends = (PREDICTION, CONFIDENCE, PROBABILITY)
    ours = (
        *(name + end for name in (*targets_of(frame), CHANGE, TRANSITION) for end in ends),
        *(f"{hazard}_" for hazard in HAZARDS),
    )
    shared = [
        name
        for name in set(new.attributes) & set(old.attributes)
        if name not in exact
        and not name.startswith(ours)
        and old.frame[name].dtype == frame[name].dtype
    ]
    gone = gpd.GeoDataFrame(
        old.frame[shared].iloc[extra],
        geometry=old.frame.geometry.iloc[extra].to_crs(frame.crs).values,
    )
    if frame.geometry.name != gone.geometry.name:
        gone = gone.rename_geometry(frame.geometry.name)
    whole = frame.select_dtypes(["integer", "bool"]).convert_dtypes()  # Or blanks make floats.
    frame[list(whole.columns)] = whole
    return pd.concat([frame, gone], ignore_index=True)


def transition_table(frame: Any) -> Any:
    """Buildings by their class before (rows) and after (columns), where the change is sure."""
    verdict = frame[CHANGE]
    sure = frame[~verdict.isin(["uncertain", "unknown"])]
    verdict = sure[CHANGE]
    start = sure[FROM].fillna(_UNSEEN).mask(verdict == "new", _ABSENT)
    # A class that differs by chance alone is no transition.
    end = sure[TO].mask(verdict == "unchanged", sure[FROM])
    end = end.fillna(_UNSEEN).mask(verdict == "gone", _ABSENT)
    counts = pd.DataFrame({"before": start, "after": end}).value_counts()
    order = sorted({*start.unique(), *end.unique()}, key=lambda name: (name[0] == "(", name))
    table = counts.unstack(fill_value=0) if len(counts) else pd.DataFrame()
    return table.reindex(index=order, columns=order, fill_value=0)
