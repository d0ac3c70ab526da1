"""Compare an inventory with true labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from roofsight_core.documents import Strict
from roofsight_core.errors import InputError
from roofsight_geo.footprints import measure_footprints
from roofsight_geo.grid import block_names
from roofsight_geo.inventory import PREDICTION, SEEN, targets_of
from roofsight_geo.labels import clean_column, commonest_first, respell, translate
from roofsight_geo.layers import Layer
from roofsight_geo.matching import first_copies, match_footprints, only
from roofsight_metrics.scores import Scores, score_labels
from roofsight_metrics.splits import choose_block_size

_MOST_CLASSES = 100


class Evaluation(Strict):
    """How one target's predictions compare with the truth."""

    unseen: Scores | None
    """On ground that the model did not learn from: the figure to quote."""
    seen: Scores | None
    """On ground that it learned from, which flatters it."""
    overall: Scores
    unmatched: int
    """True labels with no building of their own in the inventory."""
    unjudged: int
    """True labels whose building has no prediction."""
    unknown_classes: list[str]
    """True classes that the model cannot predict. They count as mistakes."""


def evaluate_inventory(
    inventory: Layer, truth: Layer, target: str, relabel: Mapping[str, str | None]
) -> Evaluation:
    predicted = clean_column(inventory.column(target + PREDICTION))
    classes = targets_of(inventory.frame).get(target) or sorted(predicted.dropna().unique())
    labels = translate(clean_column(truth.column(target)), dict(relabel))
    labels = respell(labels, [*classes, *commonest_first(labels)])
    if labels.nunique() > _MOST_CLASSES:
        raise InputError(
            f"{truth.name} has {labels.nunique():,} values of '{target}', and the limit is "
            f"{_MOST_CLASSES} classes. Name a column of classes with --target."
        )

    scored, known = (measure_footprints(layer.frame.geometry) for layer in (inventory, truth))
    labelled = np.flatnonzero(labels.notna())
    partner = _partners(known[labelled].polygons(), scored.polygons(), labels[labelled])
    rows = pd.DataFrame({"truth": labels[labelled].to_numpy(), "row": partner})
    rows = rows[(rows.row < 0) | ~rows.duplicated()]  # A label given twice counts once.
    matched = rows[rows.row >= 0]
    matched = matched.assign(predicted=predicted.to_numpy()[matched.row])
    judged = matched.dropna()
    if judged.empty:
        raise InputError(
            f"None of the {len(rows):,} '{target}' labels in {truth.name} lies on a building with "
            f"a prediction in {inventory.name}. Check that both files cover the same place."
        )
    centres = scored.centre[judged.row]
    blocks = block_names(centres, choose_block_size(centres))
    seen = _seen(inventory)[judged.row]

    def part(chosen: Any) -> Scores:
        return score_labels(judged.truth[chosen], judged.predicted[chosen], classes, blocks[chosen])

    return Evaluation(
        unseen=None if seen.all() else part(~seen),
        seen=part(seen) if seen.any() else None,
        overall=part(seen | ~seen),
        unmatched=len(rows) - len(matched),
        unjudged=len(matched) - len(judged),
        unknown_classes=sorted(set(judged.truth) - set(classes)),
    )


def _partners(truth: Any, scored: Any, labels: Any) -> Any:
    """The inventory's row for each true footprint, or -1. Copies on either side act as one."""
    first = first_copies(truth)
    originals = (
        only(layer, copies == np.arange(len(layer)))
        for layer, copies in ((truth, first), (scored, first_copies(scored)))
    )
    partner = match_footprints(*originals).partner[first]
    disputed = labels.groupby(first).transform("nunique").to_numpy() > 1
    return np.where(disputed, -1, partner)


def _seen(inventory: Layer) -> Any:
    if SEEN not in inventory.frame.columns:
        return np.zeros(len(inventory.frame), bool)
    # A CSV holds it as text, and a shapefile as a number.
    return clean_column(inventory.frame[SEEN]).str.lower().isin(["true", "1"]).to_numpy()
