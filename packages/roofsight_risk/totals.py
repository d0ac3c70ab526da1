"""Counts, shares and roof area by class and zone, corrected by a checked sample if there is one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roofsight_core.errors import InputError
from roofsight_core.progress import counted
from roofsight_geo.crs import Floats, Ints
from roofsight_geo.inventory import UNJUDGED
from roofsight_risk.answers import Answers, key
from roofsight_risk.buildings import Buildings
from roofsight_risk.checked import Draw
from roofsight_risk.estimator import Sample, Totals, estimate_totals, sum_by
from roofsight_risk.zones import Zones

ALL, NOT_JUDGED = "(all)", "(not judged)"
CORRECTED, SAMPLE_ALONE, UNCORRECTED, RECORDED = "corrected", "sample", "uncorrected", "as recorded"
_NO_ANSWER = ("unknown", "can_t_tell", "cant_tell", "n_a")


@dataclass(frozen=True)
class Population:
    """What is to be counted."""

    buildings: Buildings
    zones: Zones | None
    listed: bool = True
    """Every building is a row. Otherwise the rows are a sample, and stand for the rest."""

    def levels(self) -> list[tuple[list[str], Ints]]:
        whole = ([ALL], np.zeros(len(self.buildings), np.int64))
        return [whole, (self.zones.names, self.zones.member)] if self.zones else [whole]

    def sizes(self) -> dict[str, Floats]:
        area = np.nan_to_num(self.buildings.roof_area_m2)
        return {"count": np.ones(len(area)), "area_m2": area}


def known(answers: Answers) -> Answers:
    """Without the classes that only say that there is no answer."""
    kept = [name for name in answers.classes if key(name) not in _NO_ANSWER]
    return answers.grouped({name: name for name in answers.classes}, kept)


def count_answers(population: Population, answers: Answers, basis: str) -> Any:
    """Count each building as its likeliest class."""
    parts, sizes = [], population.sizes()
    one_hot = np.eye(len(answers.classes) + 1)[answers.likeliest]
    for names, zone in population.levels():
        sums = {m: sum_by(zone, one_hot * size[:, None], len(names)) for m, size in sizes.items()}
        table = _grid(answers.target, names, answers.classes)
        judged = sums["count"][:, :-1].sum(axis=1, keepdims=True)
        share = sums["count"] / np.where(judged > 0, judged, np.nan)
        share[:, -1] = np.nan
        for measure, values in (sums | {"share": share}).items():
            table[measure] = values.ravel()
        parts.append(table.assign(uncorrected=table["count"], checked=0, basis=basis))
    return pd.concat(parts, ignore_index=True)


def _grid(target: str, zones: list[str], classes: list[str]) -> Any:
    names = ["target", "zone", "class"]
    index = pd.MultiIndex.from_product([[target], zones, [*classes, NOT_JUDGED]], names=names)
    figures = [m + end for m in ("count", "share", "area_m2") for end in ("", "_low", "_high")]
    return pd.DataFrame(np.nan, index, figures).reset_index()


def correct(
    population: Population, answers: Answers | None, labels: Answers, draw: Draw
) -> tuple[Any, list[str]]:
    """The table for one target, and notes on it. Without ``answers``, from the sample alone."""
    buildings, notes = population.buildings, []
    spelling = {
        key(name): name for name in (*labels.classes, *(answers.classes if answers else ()))
    }
    relabel = {name: spelling[key(name)] for name in labels.classes}
    classes = list(dict.fromkeys([*(answers.classes if answers else ()), *relabel.values()]))
    labels = labels.grouped(relabel, classes)
    if answers and (novel := classes[len(answers.classes) :]):
        notes.append(
            f"The sample has classes that '{answers.column}' lacks: {', '.join(novel)}. "
            "If one is a misspelling, mend it there."
        )
    if answers:
        answers = answers.grouped({name: name for name in answers.classes}, classes)
        judged, seen = answers.judged, buildings.seen & answers.judged
    else:
        judged, seen = ~buildings.has_status(*UNJUDGED), buildings.seen & population.listed
        seen &= judged
    sample, whole = _sample(draw, labels, judged & ~seen, population.listed, notes)
    if seen.any():
        notes.append(
            f"{counted(int(seen.sum()), 'building')} on ground that the model learned from could "
            "not be sampled. The intervals allow for them to be as often wrong as the rest."
        )

    blank = np.zeros((len(buildings), len(classes)))
    base = replace(labels, chances=blank) if answers is None else answers
    table = count_answers(population, base, UNCORRECTED if answers else SAMPLE_ALONE)
    if answers is None:
        table[["count", "share", "area_m2", "uncorrected"]] = np.nan
    start, sizes = 0, population.sizes()
    for names, zone in population.levels():
        rows = start + np.arange(len(names) * (len(classes) + 1)).reshape(len(names), -1)
        checked = np.bincount(zone[sample.rows], minlength=len(names)) * (whole or start > 0)
        at, start = rows[checked > 0, :-1].ravel(), start + rows.size
        for measure, size in sizes.items():
            totals = _estimate(answers, size * judged, seen, zone, len(names), sample, population)
            figures = {measure: totals}
            if measure == "count":
                total = totals.value.sum(axis=1, keepdims=True)
                figures["share"] = Totals(
                    *(np.minimum(v / total, 1) for v in vars(totals).values())
                )
            for name, each in figures.items():
                for end, values in zip(("", "_low", "_high"), vars(each).values(), strict=True):
                    table.loc[at, name + end] = values[checked > 0].ravel()
            table.loc[rows[:, -1], measure] = np.bincount(zone, size * ~judged, len(names))
        table.loc[rows.ravel(), "checked"] = checked.repeat(rows.shape[1])
        table.loc[rows[checked > 0].ravel(), "basis"] = CORRECTED if answers else SAMPLE_ALONE
    return table, notes


def _estimate(
    answers: Answers | None,
    sizes: Floats,
    seen: NDArray[np.bool_],
    zone: Ints,
    zones: int,
    sample: Sample,
    population: Population,
) -> Totals:
    """Seen ground is counted as predicted, with room for it to be like the sampled ground."""
    chances = answers.chances if answers else None
    # Even a sample of all the unseen ground is only part of the whole.
    part = 1 - sizes[seen].sum() / max(sizes.sum(), 1e-9)
    spread_out = replace(sample, chance=sample.chance * max(part, 1e-9))
    everywhere = estimate_totals(chances, sizes, zone, zones, spread_out, population.listed)
    if answers is None or not seen.any():
        return everywhere
    unseen = estimate_totals(chances, sizes * ~seen, zone, zones, sample)
    one_hot = np.eye(len(answers.classes))[answers.likeliest[seen]]
    learned = sum_by(zone[seen], one_hot * sizes[seen, None], zones)
    # The sample tells how large the errors there may be, but not which way they run.
    room = np.maximum(
        unseen.low + learned - everywhere.low, everywhere.high - unseen.high - learned
    )
    room = np.maximum(room, 0)
    return Totals(
        unseen.value + learned,
        unseen.low + np.maximum(learned - room, 0),
        unseen.high + np.minimum(learned + room, learned.sum(axis=1, keepdims=True)),
    )


def _sample(
    draw: Draw, labels: Answers, frame: NDArray[np.bool_], listed: bool, notes: list[str]
) -> tuple[Sample, bool]:
    """The labelled rows that lie in the frame, and whether they speak for all of it."""
    drawn = (draw.rows >= 0) & frame[draw.rows]
    used = drawn & labels.judged
    if used.sum() < 2:
        raise InputError(
            f"The sample has {counted(int(used.sum()), 'usable label')} in '{labels.column}'. "
            "Fill in that column: about 100 labels give useful intervals."
        )
    asked, answered = (np.bincount(draw.stratum, r, len(draw.strata)) for r in (drawn, used))
    chance = np.nan_to_num(draw.chance, nan=drawn.sum() / frame.sum())
    whole = True
    if blanks := int((drawn & ~used).sum()):
        notes.append(
            f"'{labels.column}' is blank for {blanks:,} of the {drawn.sum():,} buildings drawn. "
            "The others stand for them, which is fair only if they are alike."
        )
    if silent := [draw.strata[i] for i in np.flatnonzero((asked > 0) & (answered == 0))]:
        whole = False
        notes.append(
            f"Nothing is labelled in {', '.join(silent[:10])}, so the overall figures cannot be "
            "corrected. Label the buildings drawn there."
        )
    elif listed and not draw.declared and (reach := (1 / chance[drawn]).sum()) < 0.8 * frame.sum():
        whole = False
        notes.append(
            f"The sample stands for {reach:,.0f} of the {frame.sum():,} buildings, so the overall "
            "figures cannot be corrected. Give the whole sample of this inventory, blank rows too, "
            "or vouch for it with --assume-random."
        )
    stratum = draw.stratum[used]
    chance = chance[used] * answered[stratum] / asked[stratum]
    return Sample(draw.rows[used], labels.chances[used], chance, stratum), whole
