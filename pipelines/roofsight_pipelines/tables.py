"""Tables of buildings with their labels. Label columns are marked, so that no name can clash."""

from typing import Any

import pandas as pd

from roofsight_metrics.splits import HOLDOUT, RANDOM, SIDES

PLACE = ["building", "survey", "side", "block", "geometry"]
GROUND = "ground"
"""For a segmenter, each building's share of the labelled ground, as WKB."""
_MARK = "label:"


def place_of(table: Any) -> Any:
    return table[PLACE + [GROUND] * (GROUND in table)]


def with_labels(roofs: Any, labels: Any) -> Any:
    # One type for text, whatever pandas inferred: equal tables must give equal files.
    roofs = roofs.astype(dict.fromkeys(PLACE[:-1], "str"))
    return roofs.join(labels.astype("string").add_prefix(_MARK)).reset_index(drop=True)


def labels_of(table: Any) -> Any:
    """A column for each target, with None for blanks."""
    names = [name for name in table.columns if name.startswith(_MARK)]
    return pd.DataFrame(
        {n.removeprefix(_MARK): table[n].to_numpy(object, na_value=None) for n in names},
        index=table.index,
        dtype=object,
    )


def count_sides(table: Any) -> dict[str, int]:
    counts = table.side.value_counts()
    return {
        side: int(counts.get(side, 0))
        for side in (*SIDES, RANDOM, HOLDOUT)
        if side in SIDES or side in counts
    }
