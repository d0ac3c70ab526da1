"""The gate on merged annotations: what was left out, and whether there is a test side."""

from typing import Any

import pandas as pd

from roofsight_core.progress import counted
from roofsight_gates.findings import Fate, Finding
from roofsight_gates.suite import Check, always, expect, run_suite

_REMARKS = {
    Fate.AMBIGUOUS: (
        "Every match between batches is clear",
        "left out as ambiguous: each lies on earlier buildings without clearly being one of them. "
        "Reuse the earlier outline, or give it an id (labels.id_column)",
    ),
    Fate.SHARED_ID: (
        "Each id names one building",
        "left out as ambiguous: a duplicate id also names a building elsewhere. Mend the ids",
    ),
    Fate.DISPUTED: (
        "Duplicates agree",
        "with duplicates that disagree, so the disputed label is not used. Keep one of each",
    ),
    Fate.SIDE_KEPT: (
        "No building is asked to change side",
        "whose split column is not followed: a building keeps the side that it first had",
    ),
}


def check_fates(fates: Any) -> list[Finding]:
    table = fates.assign(place=fates.batch + " row " + fates.row.astype(str))

    def remark(fate: str, name: str, text: str) -> Check:
        return Check(
            name,
            expect.ExpectColumnValuesToNotBeInSet(column="fate", value_set=[fate]),
            lambda bad: f"{counted(bad.count, 'row')} {text}. See {bad.some('place')}.",
            refuses=False,
        )

    return run_suite(table, [remark(fate, *words) for fate, words in _REMARKS.items()])


def check_test_side(labels: Any, is_test: Any) -> list[Finding]:
    table = pd.DataFrame({"target": labels.columns, "tested": labels[is_test].notna().any().array})
    check = Check(
        "Each target has test labels",
        always("tested"),
        lambda bad: (
            f"No usable label of {bad.some('target')} is on the test side, so a model could not be "
            "judged. Label buildings in more places, or check split.column and split.test_area."
        ),
    )
    return run_suite(table, [check])
