"""Score outlines that a model has found: building by building, and by area."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from roofsight_geo.crs import Ints
from roofsight_geo.matching import overlaps
from roofsight_metrics.scores import NOTHING, Scores, score_labels

OUTLINES, BUILDING = "outlines", "building"
"""Finding buildings at all is scored as a target of this name, with this one class."""
_SAME_IOU = 0.5


def match_outlines(truth: NDArray[Any], found: NDArray[Any]) -> Ints:
    """For each true outline the found one that overlaps it by an IoU above a half, or -1.

    As in SpaceNet, each is used once.
    """
    pairs = overlaps(truth, found)
    pairs = pairs[pairs.iou > _SAME_IOU].sort_values("iou", ascending=False, kind="stable")
    partner, taken = np.full(len(truth), -1), set()
    for left, right in zip(pairs.left, pairs.right, strict=True):
        if partner[left] < 0 and right not in taken:
            partner[left] = right
            taken.add(right)
    return partner


def paired(truth: NDArray[Any], found: NDArray[Any], counts: NDArray[np.bool_]) -> Any:
    """Rows of ``true`` and ``found``, by their positions, with -1 for a miss or a false find.

    Only the finds that ``counts`` marks can be false: the others lie where nobody looked.
    """
    partner = match_outlines(truth, found)
    false = np.setdiff1d(np.flatnonzero(counts), partner)
    true = np.concatenate([np.arange(len(truth)), np.full(len(false), -1)])
    rows = pd.DataFrame({"true": true, "found": np.concatenate([partner, false])})
    return rows.assign(
        true_outline=np.append(truth, [None])[rows.true],
        found_outline=np.append(found, [None])[rows.found],
    )


def with_classes(rows: Any, labels: Any = None, predicted: Any = None) -> Any:
    """Paired rows with ``label`` and ``predicted``. A true outline with no label drops out."""

    def named(names: Any, positions: Any) -> Any:
        if names is None:
            return np.where(positions >= 0, BUILDING, NOTHING).astype(object)
        return np.append(np.asarray(names, object), [NOTHING])[positions]

    rows = rows.assign(label=named(labels, rows.true), predicted=named(predicted, rows.found))
    return rows.dropna(subset="label")


def score_outlines(rows: Any, classes: Sequence[str], groups: Any) -> Scores:
    """From ``with_classes``, with at least one true outline. The outlines are in metres."""
    scores = score_labels(rows.label, rows.predicted, classes, groups)
    ious = {
        name: _area_iou(
            rows.true_outline[rows.label == name], rows.found_outline[rows.predicted == name]
        )
        for name in scores.per_class
    }
    per_class = {
        n: c.model_copy(update={"pixel_iou": ious[n]}) for n, c in scores.per_class.items()
    }
    mean = round(float(np.mean(list(ious.values()))), 6)
    return scores.model_copy(update={"per_class": per_class, "pixel_iou": mean})


def _area_iou(truth: Any, found: Any) -> float:
    truth, found = (
        shapely.get_parts(shapely.disjoint_subset_union_all(each.to_numpy(object)))
        for each in (truth, found)
    )
    pairs = overlaps(truth, found)
    common = (pairs.of_left * shapely.area(truth)[pairs.left]).sum()
    return round(
        float(common / (shapely.area(truth).sum() + shapely.area(found).sum() - common)), 6
    )
