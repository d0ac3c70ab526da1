"""Classification scores with 95% intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roofsight_core.documents import Strict

NOTHING = "(nothing)"
"""The label of a building that was found and is not there, and the answer to one that was missed.
It is no class: it only costs the others precision and recall."""
DRAWS = 2000
_MOST_GROUPS = 1000


class Estimate(Strict):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


class ClassScores(Strict):
    support: int
    f1: Estimate
    precision: Estimate
    recall: Estimate
    pixel_iou: float | None = None


class Scores(Strict):
    count: int
    macro_f1: Estimate
    accuracy: Estimate
    kappa: float
    per_class: dict[str, ClassScores]
    unevaluated: list[str]
    """Classes with no true example. They stay out of the macro average."""
    classes: list[str]
    confusion: list[list[int]]
    """Rows are the truth and columns the prediction, both in the order of ``classes``."""
    pixel_iou: float | None = None
    """Of outlines that were found: the mean over the classes."""

    @property
    def buildings(self) -> int:
        """The true ones. ``count`` also holds what was found and is not there."""
        return sum(each.support for each in self.per_class.values())


def score_labels(truth: Any, predicted: Any, classes: Sequence[str], groups: Any) -> Scores:
    """Score at least one prediction. ``groups`` names each row's block on the ground."""
    names = [*classes, *sorted({*truth, *predicted} - {*classes})]
    by_group = confusion_by_group(truth, predicted, names, groups)
    confusion = by_group.sum(axis=0)
    present = (confusion.sum(axis=1) > 0) & (np.array(names) != NOTHING)

    # Neighbours err together, so whole blocks are reweighted. That understates the doubt where
    # blocks are few or no mistake was seen, so single rows are too, and the wider interval stands.
    random = np.random.default_rng(0)
    by_block = np.tensordot(random.exponential(size=(DRAWS, len(by_group))), by_group, 1)
    size = len(names)
    jeffreys = np.where(np.eye(size), 0.5, 0.5 / max(size - 1, 1)) * present[:, None]
    by_row = random.gamma(confusion + jeffreys, size=(DRAWS, size, size))
    point, *draws = (_figures(matrix, present) for matrix in (confusion, by_block, by_row))

    def estimate(figure: str, *index: int) -> Estimate:
        value = point[figure][index]
        bounds = [np.quantile(draw[figure][:, *index], (0.025, 0.975)) for draw in draws]
        low, high = min(np.min(bounds), value), max(np.max(bounds), value)
        return Estimate(value=round(value, 6), low=round(low, 6), high=round(high, 6))

    chance = confusion.sum(axis=0) @ confusion.sum(axis=1) / confusion.sum() ** 2
    return Scores(
        count=int(confusion.sum()),
        macro_f1=estimate("macro_f1"),
        accuracy=estimate("accuracy"),
        kappa=round(float(_ratio(point["accuracy"] - chance, 1 - chance)), 6),
        per_class={
            names[i]: ClassScores(
                support=int(confusion[i].sum()),
                f1=estimate("f1", i),
                precision=estimate("precision", i),
                recall=estimate("recall", i),
            )
            for i in np.flatnonzero(present).tolist()
        },
        unevaluated=[
            n for n, here in zip(names, present, strict=True) if not here and n != NOTHING
        ],
        classes=names,
        confusion=confusion.tolist(),
    )


def confusion_by_group(truth: Any, predicted: Any, names: list[str], groups: Any) -> NDArray[Any]:
    """One confusion matrix for each group. Very many groups are pooled, to bound the memory."""
    group = pd.factorize(np.asarray(groups), sort=True)[0] % _MOST_GROUPS
    index = pd.Index(names)
    counts = np.zeros((group.max() + 1, len(names), len(names)), np.int64)
    np.add.at(counts, (group, index.get_indexer(truth), index.get_indexer(predicted)), 1)
    return counts


def class_f1(confusion: NDArray[Any]) -> NDArray[Any]:
    """Each class's F1, from matrices shaped (..., classes, classes)."""
    hits = np.diagonal(confusion, axis1=-2, axis2=-1)
    return _ratio(2 * hits, confusion.sum(axis=-1) + confusion.sum(axis=-2))


def macro_f1(truth: NDArray[Any], predicted: NDArray[Any], size: int) -> float:
    """The bare figure, from class numbers."""
    confusion = np.bincount(truth * size + predicted, minlength=size**2).reshape(size, size)
    return float(class_f1(confusion)[confusion.sum(axis=1) > 0].mean())


def _figures(confusion: NDArray[Any], present: NDArray[np.bool_]) -> dict[str, Any]:
    hits = np.diagonal(confusion, axis1=-2, axis2=-1)
    f1 = class_f1(confusion)
    return {
        "f1": f1,
        "precision": _ratio(hits, confusion.sum(axis=-2)),
        "recall": _ratio(hits, confusion.sum(axis=-1)),
        "macro_f1": f1[..., present].mean(axis=-1),
        "accuracy": hits.sum(axis=-1) / confusion.sum(axis=(-2, -1)),
    }


def _ratio(part: Any, whole: Any) -> NDArray[Any]:
    return np.asarray(part / np.where(whole > 0, whole, 1))
