"""Is a challenger no worse than the champion? A paired bootstrap on the same buildings."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from roofsight_core.documents import Strict
from roofsight_core.progress import counted
from roofsight_metrics.scores import DRAWS, NOTHING, class_f1, confusion_by_group

Verdict = Literal["no worse", "worse", "too little evidence"]

_LEAST_IN_SURVEY = 5


@dataclass(frozen=True)
class Tolerance:
    margin: float
    confidence: float
    max_fall: float
    min_support: int


class Difference(Strict):
    """Two models' F1, and one-sided bounds on the challenger's lead."""

    count: int
    champion: float
    challenger: float
    low: float
    high: float

    @property
    def lead(self) -> float:
        return self.challenger - self.champion

    def __str__(self) -> str:
        return (
            f"{self.champion:.3f} to {self.challenger:.3f} on {counted(self.count, 'building')}, "
            f"a change of {self.lead:+.3f} ({self.low:+.3f} to {self.high:+.3f})"
        )


class Comparison(Strict):
    verdict: Verdict
    reasons: list[str]
    overall: Difference | None = None
    classes: dict[str, Difference] = Field(default_factory=dict)
    surveys: dict[str, Difference] = Field(default_factory=dict)
    needed: int | None = None
    """About how many test buildings would settle it, where there are too few."""


def compare(answers: Any, tolerance: Tolerance) -> Comparison:
    """Judge rows of ``label``, ``champion``, ``challenger``, ``block`` and ``survey``."""
    if (answers.label == NOTHING).all():
        reason = "no test building has a class that the champion knows and is new to both models"
        return Comparison(verdict="too little evidence", reasons=[reason])
    overall, classes = _differences(answers, tolerance.confidence, 1)
    surveys = {
        name: _differences(rows, tolerance.confidence, _LEAST_IN_SURVEY)[0]
        for name, rows in (answers.groupby("survey") if answers.survey.nunique() > 1 else ())
    }
    reasons = [
        f"{kind} '{name}' falls by more than {tolerance.max_fall:g}: F1 {each}"
        for kind, parts in (("class", classes), ("survey", surveys))
        for name, each in parts.items()
        if each.count >= tolerance.min_support and each.lead < -tolerance.max_fall and each.high < 0
    ]
    cleared = overall.low >= -tolerance.margin
    if not cleared and overall.high < 0:
        reasons.insert(0, f"macro F1 falls: {overall}")
    verdict: Verdict = "worse" if reasons else "no worse" if cleared else "too little evidence"
    needed = None
    if verdict == "too little evidence":
        # The interval narrows with the root of the count. A lead that may be luck counts as none.
        room = tolerance.margin + max(min(overall.lead, 0), -tolerance.margin / 2)
        growth = max(((overall.lead - overall.low) / room) ** 2, 1.5)
        needed = math.ceil(overall.count * growth / 10) * 10
        reasons = [f"a fall of more than {tolerance.margin:g} is not ruled out: macro F1 {overall}"]
    return Comparison(
        verdict=verdict,
        reasons=reasons,
        overall=overall,
        classes=classes,
        surveys=surveys,
        needed=needed,
    )


def _differences(
    answers: Any, confidence: float, least: int
) -> tuple[Difference, dict[str, Difference]]:
    """The macro average over classes with ``least`` labels, and each class."""
    support = answers.label.value_counts().sort_index().drop(NOTHING, errors="ignore")
    judged = list(support.index[support >= min(least, support.max())])
    names = [
        *judged,
        *sorted({*answers.label, *answers.champion, *answers.challenger, ""} - {*judged}),
    ]
    models, random = ["champion", "challenger"], np.random.default_rng(0)

    def f1(confusions: Any) -> Any:
        """(models, draws, judged classes and then their mean)"""
        each = class_f1(confusions)[..., : len(judged)]
        return np.concatenate([each, each.mean(axis=-1, keepdims=True)], axis=-1)

    blocks = np.stack(
        [confusion_by_group(answers.label, answers[m], names, answers.block) for m in models]
    )
    weights = random.exponential(size=(DRAWS, blocks.shape[1]))
    by_block = np.stack([np.tensordot(weights, each, 1) for each in blocks])

    # Two models that agree on a handful of buildings are not thereby equal, so each is also given
    # half a building's worth of mistakes that the other does not make.
    others = [*judged[1:], judged[0] if len(judged) > 1 else ""]
    doubts = [
        (name, *answer, 0.5 / len(judged))
        for name, other in zip(judged, others, strict=True)
        for answer in ((name, other), (other, name))
    ]
    kinds = answers.groupby(["label", *models]).size().reset_index(name="weight")
    kinds = pd.concat([kinds, pd.DataFrame(doubts, columns=kinds.columns)])
    weights, number = (
        random.gamma(kinds.weight, size=(DRAWS, len(kinds))),
        pd.Index(names).get_indexer,
    )
    by_row = np.zeros_like(by_block)
    for confusions, model in zip(by_row, models, strict=True):
        cells: Any = (slice(None), number(kinds.label), number(kinds[model]))
        np.add.at(confusions, cells, weights)

    old, new = f1(blocks.sum(axis=1))
    leads = [np.diff(f1(draws), axis=0)[0] for draws in (by_block, by_row)]
    bounds = np.quantile(leads, (1 - confidence, confidence), axis=1)
    figures = np.column_stack([old, new, bounds[0].min(axis=0), bounds[1].max(axis=0)]).round(6)
    *classes, overall = (
        Difference(count=count, champion=row[0], challenger=row[1], low=row[2], high=row[3])
        for count, row in zip([*support[judged], support.sum()], figures, strict=True)
    )
    return overall, dict(zip(judged, classes, strict=True))
