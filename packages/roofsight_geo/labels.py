"""Class names and ids as people type them, brought to one spelling."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd


def clean_text(value: object) -> str | None:
    """A cell as text without stray spaces. A blank is None, and the code 2.0 is "2"."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    text = " ".join(unicodedata.normalize("NFC", str(value)).split())
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text) or None


def clean_column(column: Any) -> Any:
    """A column of ``clean_text``, with None for blanks and an index that counts the rows."""
    blank = column.isna().to_numpy()
    values = column.astype(object).to_numpy()
    cleaned = [None if gap else clean_text(value) for value, gap in zip(values, blank, strict=True)]
    return pd.Series(cleaned, dtype=object)


def respell(column: Any, spellings: Iterable[str]) -> Any:
    """Write names that differ only in letter case as the first of ``spellings`` has them."""
    chosen: dict[str, str] = {}
    for name in spellings:
        chosen.setdefault(name.casefold(), name)
    return translate(column, chosen)


def translate(column: Any, names: dict[str, Any]) -> Any:
    """Replace the names that are keys of ``names``, in any letter case."""
    folded = {key.casefold(): value for key, value in names.items()}
    return pd.Series(
        [folded.get(name.casefold(), name) if isinstance(name, str) else None for name in column],
        index=column.index,
        dtype=object,
    )


def commonest_first(column: Any) -> list[str]:
    counts = column.value_counts()
    return sorted(counts.index, key=lambda name: (-counts[name], not name.islower(), name))
