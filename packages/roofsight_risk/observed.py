"""How well risk scores ranked the damage that was then observed."""

import re
from typing import TypedDict

import numpy as np
import pandas as pd

from roofsight_core.errors import InputError
from roofsight_geo.crs import Floats
from roofsight_geo.themes import CHANGE, has_change
from roofsight_risk.answers import key
from roofsight_risk.buildings import Buildings
from roofsight_risk.profile import UNKNOWN, Form, Profile, Roof
from roofsight_risk.transitions import FROM

_NAMED = re.compile(r"damage|dmg|grade", re.IGNORECASE)


class Validation(TypedDict):
    buildings: int
    """Those with both a score and an observation."""
    left_out: int
    """Observations with no building, or with one that has no score."""
    auc: float | None
    """How often a damaged building outranks an undamaged one. A half is chance."""
    spearman: float | None
    by_score: list[dict[str, float]]
    """For each score, the buildings observed, those damaged, and their share."""


def read_damage(layer: Buildings, column: str | None, profile: Profile) -> Floats:
    """Each row's grade of damage, where 0 is none."""
    found = [CHANGE] if has_change(layer.frame) else list(filter(_NAMED.search, layer.attributes))
    if column is None and len(found) != 1:
        raise InputError(
            f"Which column of {layer.name} holds the damage? Name it with --observed-column. "
            f"It has: {', '.join((found or layer.attributes)[:30])}."
        )
    column = column or found[0]
    text = layer.text(column)
    numbers = pd.to_numeric(text.categories.str.replace(",", "."), errors="coerce")
    if (numbers < 0).any():
        raise InputError(f"'{column}' in {layer.name} is negative in places. Leave unknowns empty.")
    named = list(text.categories[np.isnan(numbers)])
    grades = profile.meanings("damage", named, f"'{column}' in {layer.name}")
    values = [
        grades.get(name, number) for name, number in zip(text.categories, numbers, strict=True)
    ]
    by_code = np.array([np.nan if value == UNKNOWN else value for value in (*values, UNKNOWN)])
    grade = np.asarray(by_code[text.codes], float)
    if column == CHANGE and layer.find(FROM):  # What had no roof could show no damage.
        kinds: dict[str, Form | Roof] = {**profile.forms, **profile.roofs}
        bare = [
            name
            for name, kind in {**profile.shapes, **profile.materials}.items()
            if kind in kinds and kinds[kind].state == "roofless"
        ]
        before = layer.text(FROM)
        grade[before.isin([n for n in before.categories if key(n) in bare]) & (grade == 0)] = np.nan
    return grade


def validate(scores: Floats, grades: Floats, origin: str) -> Validation:
    """Compare each observation's grade with its building's score, which may be NaN."""
    both = np.isfinite(scores) & np.isfinite(grades)
    if not both.any():
        raise InputError(
            f"No observation in {origin} lies on a building with a score. "
            "Check that both cover the same place."
        )
    left_out = int((np.isfinite(grades) & ~both).sum())
    scores, grades = scores[both], grades[both]
    damaged = grades > 0
    hit, spared = int(damaged.sum()), int((~damaged).sum())
    ranks = pd.DataFrame({"score": scores, "grade": grades}).rank()
    auc = (ranks.score[damaged].mean() - (hit + 1) / 2) / spared if hit and spared else None
    varied = np.ptp(scores) > 0 and np.ptp(grades) > 0
    table = pd.DataFrame({"score": scores.astype(int), "damaged": damaged})
    table = table.groupby("score").damaged.agg(buildings="size", damaged="sum", share="mean")
    return Validation(
        buildings=len(scores),
        left_out=left_out,
        auc=None if auc is None else float(auc),
        spearman=float(ranks.score.corr(ranks.grade)) if varied else None,
        by_score=table.reset_index().to_dict("records"),
    )
