"""Compare an inventory with true labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import shapely

from roofsight_core.documents import Strict
from roofsight_core.errors import InputError
from roofsight_geo.crs import LONLAT, moved
from roofsight_geo.footprints import measure_footprints
from roofsight_geo.grid import block_names
from roofsight_geo.ground_grid import utm_around
from roofsight_geo.inventory import MATCH, OUTLINE_SCORE, PREDICTION, SEEN, targets_of
from roofsight_geo.labelled_ground import around
from roofsight_geo.labels import MOST_CLASSES, clean_column, commonest_first, respell, translate
from roofsight_geo.layers import Layer, area_of
from roofsight_geo.matching import first_copies, match_footprints, only
from roofsight_metrics.detection import BUILDING, OUTLINES, paired, score_outlines, with_classes
from roofsight_metrics.scores import NOTHING, Scores, score_labels
from roofsight_metrics.splits import choose_block_size

_WIDEST_GAP_M = 500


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
    outside: int = 0
    """Found outlines that lie on ground which the truth does not cover."""


def evaluate_inventory(
    inventory: Layer, truth: Layer, target: str, relabel: Mapping[str, str | None]
) -> Evaluation:
    predicted, labels, classes = _classes(inventory, truth, target, relabel)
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
    seen = inventory.is_true(SEEN)[judged.row]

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


def evaluate_outlines(
    inventory: Layer,
    truth: Layer,
    targets: Sequence[str],
    relabel: Mapping[str, str | None],
    area: Layer | None,
) -> dict[str, Evaluation]:
    """For polygons that a model has drawn: as outlines, and then for each target's classes."""
    if MATCH in inventory.frame:  # Footprints that were given and not found are no finds.
        inventory = replace(inventory, frame=inventory.frame.dropna(subset=OUTLINE_SCORE))
    found, true = (measure_footprints(layer.frame.geometry) for layer in (inventory, truth))
    if not true.usable.any():
        raise InputError(f"{truth.name} has no usable geometry. Buildings must be polygons.")
    crs = utm_around(true.centre)
    drawn, real = (
        shapely.make_valid(moved(each.polygons(), LONLAT, crs)) for each in (found, true)
    )
    rows = np.flatnonzero(true.usable & (first_copies(real) == np.arange(len(real))))
    ground = moved(area_of(area), LONLAT, crs) if area else around(real[rows], _WIDEST_GAP_M)
    shapely.prepare(ground)
    rows = rows[shapely.intersects(ground, shapely.point_on_surface(real[rows]))]
    is_inside = shapely.intersects(ground, shapely.point_on_surface(drawn))
    if not len(rows) or (len(drawn) and not is_inside.any()):
        raise InputError(
            f"Nothing in {inventory.name} lies on the ground that {truth.name} covers. "
            "Check that the files are of the same place."
        )
    pairs = paired(real[rows], drawn, found.usable)
    is_beyond = (pairs.true < 0) & ~np.append(is_inside, True)[pairs.found]
    # A few stray finds beyond the last true building are mistakes. A townful is unmapped ground.
    if not area and is_beyond.sum() <= max(len(drawn) / 10, (pairs.true < 0).sum() / 2):
        is_beyond[:] = False
    pairs = pairs[~is_beyond]
    centres = np.concatenate([true.centre[rows], found.centre[pairs.found[pairs.true < 0]]])
    pairs = pairs.assign(block=block_names(centres, choose_block_size(centres)), seen=False)
    if (
        seen := inventory.is_true(SEEN)
    ).any():  # A missed building is placed by the find nearest to it.
        shapes = pairs.found_outline.where(pairs.found >= 0, pairs.true_outline).to_numpy()
        pairs["seen"] = seen[shapely.STRtree(drawn).nearest(shapes)]

    def evaluation(answers: Any, classes: list[str]) -> Evaluation:
        unseen, learned, overall = (
            score_outlines(part, classes, part.block) if (part.label != NOTHING).any() else None
            for part in (answers[~answers.seen], answers[answers.seen], answers)
        )
        if overall is None:
            raise InputError(f"{truth.name} has no labels to compare with. Check --target.")
        return Evaluation(
            unseen=unseen,
            seen=learned,
            overall=overall,
            unmatched=0,
            unjudged=0,
            unknown_classes=sorted(set(answers.label) - {*classes, NOTHING}),
            outside=int(is_beyond.sum()),
        )

    results = {OUTLINES: evaluation(with_classes(pairs), [BUILDING])}
    for target in targets:
        predicted, labels, classes = _classes(inventory, truth, target, relabel)
        answers = with_classes(pairs, labels[rows], predicted.fillna(NOTHING))
        results[target] = evaluation(answers, classes)
    return results


def _classes(
    inventory: Layer, truth: Layer, target: str, relabel: Mapping[str, str | None]
) -> tuple[Any, Any, list[str]]:
    """The predictions, the labels in the model's spelling, and the model's classes."""
    predicted = clean_column(inventory.column(target + PREDICTION))
    classes = targets_of(inventory.frame).get(target) or sorted(predicted.dropna().unique())
    truth.require_one(target)
    labels = translate(clean_column(truth.column(target)), dict(relabel))
    labels = respell(labels, [*classes, *commonest_first(labels)])
    if labels.nunique() > MOST_CLASSES:
        raise InputError(
            f"{truth.name} has {labels.nunique():,} values of '{target}', and the limit is "
            f"{MOST_CLASSES} classes. Name a column of classes with --target."
        )
    return predicted, labels, classes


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
