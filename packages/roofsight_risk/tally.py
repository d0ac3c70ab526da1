"""Choose what to total in an inventory, and whether a sample can correct it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from roofsight_core.errors import InputError
from roofsight_core.progress import counted
from roofsight_geo.inventory import PREDICTION, UNJUDGED, targets_of
from roofsight_geo.themes import CHANGE, RISK, TRANSITION, has_change, hazards_of
from roofsight_risk.answers import Answers, candidate_columns, constant_answers, read_answers
from roofsight_risk.buildings import UNFAMILIAR, Buildings
from roofsight_risk.checked import is_sample, read_draw
from roofsight_risk.pairing import pair
from roofsight_risk.profile import default_profile
from roofsight_risk.roofs import MATERIAL, SHAPE, known_classes
from roofsight_risk.totals import (
    NOT_JUDGED,
    RECORDED,
    UNCORRECTED,
    Population,
    correct,
    count_answers,
    known,
)
from roofsight_risk.zones import Zones

BUILDINGS = "buildings"
_CHECKED = "_checked"
_DECIMALS = {"count": 1, "share": 4, "area_m2": 0}


def tally(
    buildings: Buildings,
    zones: Zones | None,
    truth: Buildings | None,
    targets: list[str],
    assume_random: bool = False,
    id_column: str | None = None,
    listed: bool = True,
) -> Any:
    """The table of totals, with ``attrs["notes"]``. Unless ``listed``, the rows are a sample."""
    population = Population(buildings, zones, listed)
    notes, draw = [], None
    if not population.listed:
        truth = truth or buildings
        notes.append("The file is a sample, so the totals are for the ground it was drawn from.")
    if truth:
        same = truth is buildings
        partner = np.arange(len(truth)) if same else pair(truth, buildings, id_column).partner
        draw = read_draw(truth, partner, buildings.seen, assume_random)
        notes += draw.notes
    parts, plain, labelled = [], [], False
    derived = derived_targets(buildings) if targets_of(buildings.frame) else []
    wanted = targets or [
        *(roof_targets(buildings) or (roof_targets(truth) if truth else [])),
        *derived_targets(buildings),
    ]
    for target in dict.fromkeys(name.removesuffix(PREDICTION) for name in wanted):
        labels = _labels(buildings, truth, target) if truth else None
        given = buildings.exactly(target + PREDICTION) or buildings.find(target) or not labels
        answers = read_target(buildings, target) if given and population.listed else None
        if labels and draw:
            table, remarks = correct(population, answers, labels, draw)
            parts.append(table)
            notes, labelled = notes + remarks, True
        elif answers:
            inferred = answers.predicted or target in derived
            parts.append(count_answers(population, answers, UNCORRECTED if inferred else RECORDED))
            plain += [target] * inferred
    if truth and not labelled:
        raise InputError(
            f"{truth.name} has no labels for {', '.join(wanted) or 'any roof class'}. Put them in "
            "a column named after the target, or name that column with --target."
        )
    if not parts:
        everything = constant_answers(BUILDINGS, "building", len(buildings))
        judged = everything.without(buildings.has_status(*UNJUDGED))
        parts.append(count_answers(population, judged, RECORDED))
    if buildings.segmented:
        notes.append(
            "A model found the outlines. No figure makes up for the buildings that it missed or "
            "merged, and those can pass for new or gone between two surveys."
        )
    cautions = list(dict.fromkeys(notes))
    notes = [*cautions]
    if plain:
        notes.append(
            f"The figures for {', '.join(plain)} are uncorrected counts of a model's answers, "
            "which miscount rare classes. A checked random sample (--truth) corrects them."
        )
    if unfamiliar := int(buildings.has_status(UNFAMILIAR).sum()):
        notes.append(f"They include {counted(unfamiliar, 'roof')} unlike those the model learned.")
    table = _rounded(pd.concat(parts, ignore_index=True))
    table.attrs = {"notes": notes, "cautions": cautions}
    return table


def roof_targets(buildings: Buildings) -> list[str]:
    """What a model predicted, or else what a survey recorded."""
    if found := list(targets_of(buildings.frame)):
        return found
    for what in (MATERIAL, SHAPE):
        found += candidate_columns(buildings, what, known_classes(default_profile(), what))
    return list(dict.fromkeys(found))


def derived_targets(buildings: Buildings) -> list[str]:
    risks = [hazard + RISK for hazard in hazards_of(buildings.frame)]
    return [CHANGE, TRANSITION] * has_change(buildings.frame) + risks


def read_target(buildings: Buildings, target: str) -> Answers:
    """The model's answers if there are any, and otherwise the column of that name."""
    return known(read_answers(buildings, buildings.exactly(target + PREDICTION) or target))


def _labels(buildings: Buildings, truth: Buildings, target: str) -> Answers | None:
    column = truth.exactly(target + _CHECKED)
    # A sample holds the inventory's own columns too, and a copy is no check.
    copied = truth is not buildings and is_sample(truth) and not is_sample(buildings)
    copied = copied and bool(buildings.find(target)) and not buildings.exactly(target + PREDICTION)
    if not column and not copied and not (target in derived_targets(truth) and is_sample(truth)):
        column = truth.find(target)
    labels = known(read_answers(truth, column)) if column else None
    return replace(labels, target=target) if labels and labels.judged.any() else None


def _rounded(table: Any) -> Any:
    table = table[(table["class"] != NOT_JUDGED) | (table["count"] > 0)].reset_index(drop=True)
    for measure, decimals in _DECIMALS.items():
        names = [measure, f"{measure}_low", f"{measure}_high"]
        table[names] = table[names].round(decimals)
    table["uncorrected"] = table["uncorrected"].astype("Int64")
    return table
