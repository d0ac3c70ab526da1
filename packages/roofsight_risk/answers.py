"""What is known of each roof: a model's probabilities, or a surveyor's word."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roofsight_core.errors import InputError
from roofsight_core.progress import counted, note
from roofsight_geo.crs import Floats, Ints
from roofsight_geo.inventory import CONFIDENCE, PREDICTION, PROBABILITY, UNJUDGED, targets_of
from roofsight_geo.labels import MOST_CLASSES
from roofsight_risk.buildings import Buildings

_NOT_THE_ROOF = re.compile(r"wall|floor|facade|building.mat|^change_|_input$", re.IGNORECASE)
_NAMED = {
    "material": re.compile(r"material|roof.?(mat(?!ch)|cover)", re.IGNORECASE),
    "shape": re.compile(r"^shape$|roof.?(shape|form)", re.IGNORECASE),
}


def key(name: str) -> str:
    """A class's name without case or punctuation: "Concrete/cement" is "concrete_cement"."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_") or name


@dataclass(frozen=True)
class Answers:
    target: str
    column: str
    classes: list[str]
    chances: Floats
    """(buildings, classes). A row sums to one, or to zero where nothing is known."""

    @property
    def predicted(self) -> bool:
        return self.column != self.target

    @cached_property
    def judged(self) -> NDArray[np.bool_]:
        return np.asarray(self.chances.sum(axis=1) > 0.5)

    @cached_property
    def likeliest(self) -> Ints:
        """The index of each building's class, or -1."""
        if not self.classes:
            return np.full(len(self.chances), -1)
        return np.where(self.judged, self.chances.argmax(axis=1), -1)

    @property
    def confidence(self) -> Floats:
        return np.where(self.judged, self.chances.max(axis=1, initial=0), np.nan)

    def without(self, rows: NDArray[np.bool_]) -> "Answers":
        return Answers(self.target, self.column, self.classes, self.chances * ~rows[:, None])

    def grouped(self, group_of: Mapping[str, str], groups: list[str]) -> "Answers":
        """With classes merged. Where the likeliest belongs to no group, nothing is known."""
        merge = np.array([[group_of[name] == g for g in groups] for name in self.classes], float)
        merge = merge.reshape(len(self.classes), len(groups))
        chances = self.chances @ merge * np.append(merge.any(axis=1), False)[self.likeliest, None]
        return Answers(self.target, self.column, groups, _normalised(chances))


def constant_answers(target: str, name: str, count: int) -> Answers:
    return Answers(target, target, [name], np.ones((count, 1)))


def read_answers(buildings: Buildings, name: str) -> Answers:
    """``name`` is a column of classes, a ``_pred`` column, or a target that has one."""
    if not buildings.find(name) and buildings.exactly(name + PREDICTION):
        name += PREDICTION
    column = str(buildings.column(name).name)
    text, target = buildings.text(column), column.removesuffix(PREDICTION)
    modelled = targets_of(buildings.frame).get(target, []) if target != column else []
    spellings: dict[str, str] = {}
    for spelling in (*modelled, *text.value_counts().sort_values(ascending=False).index):
        spellings.setdefault(key(spelling), spelling)
    classes = [*modelled, *sorted(set(spellings.values()) - set(modelled))]
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"{buildings.name} has {len(classes):,} values of '{column}', and the limit is "
            f"{MOST_CLASSES} classes. Name a column of classes."
        )
    codes = [classes.index(n if n in modelled else spellings[key(n)]) for n in text.categories]
    stated = np.array([*codes, -1])[text.codes]
    if target != column:
        stated[buildings.has_status(*UNJUDGED) & _from_a_model(buildings, target)] = -1
    chances = np.eye(len(classes) + 1)[stated, :-1]
    if modelled:
        _take_probabilities(buildings, target, modelled, stated, chances)
    elif target != column and buildings.exactly(target + CONFIDENCE) and len(classes) > 1:
        sure = np.nan_to_num(_probabilities(buildings, target + CONFIDENCE), nan=1)[:, None]
        rest = np.minimum((1 - sure) / (len(classes) - 1), sure * 0.999)
        chances = _normalised(np.where(chances > 0, sure, rest) * (stated >= 0)[:, None])
    return Answers(target, column, classes, chances)


def _from_a_model(buildings: Buildings, target: str) -> NDArray[np.bool_]:
    """A class in an unjudged row is a person's, unless it came with a model's confidence."""
    if not buildings.exactly(target + CONFIDENCE):
        return np.ones(len(buildings), bool)
    return np.isfinite(buildings.numbers(target + CONFIDENCE))


def _take_probabilities(
    buildings: Buildings, target: str, classes: list[str], stated: Ints, chances: Floats
) -> None:
    """Put the model's probabilities in place of certainty, except where a person overruled it."""
    given = np.zeros_like(chances)
    for index, name in enumerate(classes):
        given[:, index] = np.nan_to_num(_probabilities(buildings, target + PROBABILITY + name))
    own = (given * chances).sum(axis=1)
    agrees = (own > 0) & (own >= given.max(axis=1) - 1e-6)
    # A tie goes to the class that the inventory names.
    chances[agrees] = _normalised(given[agrees] * (1 + 1e-5 * chances[agrees]))
    if edited := int(((stated >= 0) & ~agrees).sum()):
        note(
            f"{target}{PREDICTION} is not the likeliest class in {counted(edited, 'row')} of "
            f"{buildings.name}. Those are taken as corrected by hand, and so as certain."
        )


def _probabilities(buildings: Buildings, column: str) -> Floats:
    values = buildings.numbers(column)
    if (bad := np.flatnonzero((values < 0) | (values > 1.001))).size:
        raise InputError(
            f"{buildings.name}, row {bad[0] + 1}: {values[bad[0]]:g} in '{column}' is not a "
            "probability. Give values from 0 to 1."
        )
    return values


def _normalised(chances: Floats) -> Floats:
    return np.asarray(chances / chances.sum(axis=1, keepdims=True).clip(1e-12))


def candidate_columns(buildings: Buildings, what: str, known: Collection[str]) -> list[str]:
    """The columns likeliest to give the roof's material or shape. Predictions come first."""
    predictions = [target + PREDICTION for target in targets_of(buildings.frame)]
    others = [name for name in buildings.attributes if name not in predictions]
    for columns in (predictions, others):
        columns = [c for c in columns if not _NOT_THE_ROOF.search(c) and _is_text(buildings, c)]
        named = [name for name in columns if _NAMED[what].search(name.removesuffix(PREDICTION))]
        foreign = [n for n in columns if any(p.search(n) for p in _NAMED.values())]
        named = [name for name in named if "roof" in name.casefold()] or named
        plausible = [c for c in named or columns if _mostly(buildings.frame[c], known)]
        found = (plausible or named) if named else [c for c in plausible if c not in foreign]
        if found:
            return found
    return []


def _is_text(buildings: Buildings, name: str) -> bool:
    """Numbers may be class codes, but a CSV's probabilities are no more than numbers as text."""
    column = buildings.frame[name]
    if name.endswith(PREDICTION):
        return True
    targets = targets_of(buildings.frame)
    derived = any(name.startswith((t + PROBABILITY, t + CONFIDENCE)) for t in targets)
    return not derived and bool(column.notna().any())


def _mostly(column: Any, known: Collection[str]) -> bool:
    if pd.api.types.is_numeric_dtype(column):
        return False
    values = column.dropna()
    sample = values.iloc[:: len(values) // 500 + 1].map(lambda value: key(str(value)))
    return bool(len(sample)) and sample.isin(list(known)).mean() > 0.5
