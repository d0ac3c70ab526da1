"""The gate on an inventory, before it is written."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from roofsight_core.progress import counted
from roofsight_gates.findings import Finding
from roofsight_gates.suite import Check, always, ever, expect, not_empty, run_suite
from roofsight_geo.inventory import (
    CONFIDENCE,
    OUTLINE_SCORE,
    PREDICTION,
    PROBABILITY,
    STATUS,
    UNJUDGED,
    Status,
)
from roofsight_geo.layers import Layer


def check_inventory(inventory: Layer, targets: Mapping[str, list[str]]) -> list[Finding]:
    """``targets`` holds each target's classes."""
    status = inventory.column(STATUS).fillna("").to_numpy(object)
    judged = ~np.isin(status, UNJUDGED)
    sound = [_is_sound(inventory, *target, judged) for target in targets.items()]
    table = pd.DataFrame(
        {
            "row": np.arange(len(status)) + 1,
            "status": status,
            "judged": judged,
            "sound": np.all(sound, axis=0) if sound else OUTLINE_SCORE in inventory.frame,
        }
    )
    name = inventory.name
    return run_suite(
        table,
        [Check("The inventory has rows", not_empty(), lambda _: f"{name} is empty.")],
        [
            Check(
                "Every row has a status",
                expect.ExpectColumnValuesToBeInSet(
                    column="status", value_set=[status.value for status in Status]
                ),
                lambda bad: f"{name}: unknown {STATUS} in row {bad.some('row')}. Score it again.",
            ),
            Check(
                "Some building was judged",
                ever("judged"),
                lambda _: (
                    f"{name}: no building could be judged, for none overlaps any pixel with data. "
                    "Check the imagery's nodata value and mask with `roofsight check`."
                ),
            ),
            Check(
                "Predictions agree with their probabilities",
                always("sound"),
                lambda bad: (
                    f"{name}: predictions are missing or do not fit their probabilities in "
                    f"{counted(bad.count, 'row')} ({bad.some('row')}). Score it again."
                ),
            ),
        ],
    )


def _is_sound(inventory: Layer, target: str, classes: list[str], judged: Any) -> Any:
    columns = [target + PROBABILITY + name for name in classes]
    numbers = inventory.frame[columns].apply(pd.to_numeric, errors="coerce").to_numpy(float)
    confidence = pd.to_numeric(inventory.column(target + CONFIDENCE), errors="coerce")
    top = numbers.max(axis=1, initial=0)
    fits = (np.abs(numbers.sum(axis=1) - 1) < 1e-3) & (numbers >= 0).all(axis=1)
    fits &= np.abs(confidence.to_numpy(float) - top) < 1e-3
    predicted = inventory.column(target + PREDICTION).notna().to_numpy()
    return np.where(judged, fits & predicted, ~predicted)
