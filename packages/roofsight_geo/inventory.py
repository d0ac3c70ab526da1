"""The columns of an inventory."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roofsight_core.progress import note
from roofsight_geo.crs import Floats
from roofsight_geo.cutter import LEAST_SEEN, MOSTLY_SEEN
from roofsight_geo.layer_files import free_name

STATUS, SOURCE, SEEN, MODEL = "roof_status", "roof_source", "roof_seen", "roof_model"
PREDICTION, CONFIDENCE, PROBABILITY = "_pred", "_conf", "_p_"
PLAN_AREA, OUTLINE_SCORE, MATCH = "roof_plan_m2", "roof_outline_score", "roof_match"
"""A segmenter's own columns."""
DRAW, CHANCE, STRATUM = "review_draw", "review_chance", "review_zone"
SURVEY, REMARK, QUEUE, NEW_IMAGERY = "review_survey", "review_note", "queue", "(new imagery)"
"""The columns of a review, and two of their values."""
_KEPT = "_input"


class Status(StrEnum):
    OK = "ok"
    UNCERTAIN = "uncertain"
    UNFAMILIAR = "unfamiliar"
    PARTIAL = "partial"
    NO_DATA = "no_data"
    BAD_GEOMETRY = "bad_geometry"
    MISSING = "missing"
    """A segmenter sees the ground, and no building on it."""


UNJUDGED = (Status.NO_DATA.value, Status.BAD_GEOMETRY.value, Status.MISSING.value)


def statuses(
    usable: NDArray[np.bool_], seen: Floats, uncertain: Any = False, unfamiliar: Any = False
) -> NDArray[Any]:
    """The gravest that applies to each row."""
    faults = {
        Status.BAD_GEOMETRY: ~usable,
        Status.NO_DATA: seen < LEAST_SEEN,
        Status.PARTIAL: seen < MOSTLY_SEEN,
        Status.UNFAMILIAR: unfamiliar,
        Status.UNCERTAIN: uncertain,
        Status.OK: True,
    }
    first = np.argmax(np.broadcast_arrays(*faults.values()), axis=0)
    return np.asarray(np.array([status.value for status in faults], object)[first])


def prediction_columns(targets: Mapping[str, list[str]], probabilities: Floats) -> dict[str, Any]:
    """From every target's probabilities side by side, which are NaN where nothing was judged."""
    columns: dict[str, Any] = {}
    ends = np.cumsum([len(classes) for classes in targets.values()])
    judged = ~np.isnan(probabilities).any(axis=1)
    for (target, classes), end in zip(targets.items(), ends, strict=True):
        part = probabilities[:, end - len(classes) : end].round(6)
        likeliest = np.array([*classes, None])[np.where(judged, part.argmax(axis=1), -1)]
        columns[target + PREDICTION] = pd.array(likeliest, dtype="string")
        columns[target + CONFIDENCE] = part.max(axis=1)
        columns |= {target + PROBABILITY + name: part[:, i] for i, name in enumerate(classes)}
    return columns


def with_columns(frame: Any, columns: Mapping[str, Any]) -> Any:
    """The user's frame with ours added. A column of theirs that clashes is kept, renamed."""
    ours = {name.casefold() for name in columns}
    renamed: dict[str, str] = {}
    for name in frame.columns:
        if str(name).casefold() in ours:
            renamed[name] = free_name(name, [*frame.columns, *columns, *renamed.values()], _KEPT)
    if renamed:
        pairs = ", ".join(f"{old} as {new}" for old, new in renamed.items())
        note(f"The footprints have columns named like the inventory's. Kept {pairs}.")
    added = pd.DataFrame(dict(columns)).set_axis(frame.index)
    return pd.concat([frame.rename(columns=renamed), added], axis=1)


def targets_of(frame: Any) -> dict[str, list[str]]:
    """The targets that an inventory predicts, each with its classes."""
    names = [str(name) for name in frame.columns if not str(name).endswith(_KEPT)]
    targets = [name.removesuffix(PREDICTION) for name in names if name.endswith(PREDICTION)]
    return {
        target: [n.removeprefix(prefix) for n in names if n.startswith(prefix)]
        for target, prefix in ((target, target + PROBABILITY) for target in targets)
    }


def is_segmented(frame: Any) -> bool:
    """Its last model drew the outlines, and was not given them."""
    return OUTLINE_SCORE in frame and list(frame.columns).index(OUTLINE_SCORE) > _earlier_model(
        frame
    )


def _earlier_model(frame: Any) -> int:
    return max(
        (i for i, n in enumerate(frame.columns) if str(n).startswith(MODEL + _KEPT)), default=-1
    )
