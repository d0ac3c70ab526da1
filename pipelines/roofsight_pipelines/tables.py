"""Tables of buildings with their labels. Label columns are marked, so that no name can clash."""

from typing import Any

import pandas as pd

_MARK = "label:"


def with_labels(roofs: Any, labels: Any) -> Any:
    return roofs.join(labels.astype("string").add_prefix(_MARK)).reset_index(drop=True)


def labels_of(table: Any) -> Any:
    """A column for each target, with None for blanks."""
    names = [name for name in table.columns if name.startswith(_MARK)]
    return pd.DataFrame(
        {n.removeprefix(_MARK): table[n].to_numpy(object, na_value=None) for n in names},
        index=table.index,
        dtype=object,
    )
