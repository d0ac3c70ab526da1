"""Class names and ids as people type them, brought to one spelling."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

MOST_CLASSES = 100
# Marks of zero width, which come with text that is pasted or is written from right to left.
_INVISIBLE = dict.fromkeys((0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF, *range(0x202A, 0x202F)))
_WHOLE = re.compile(r'(-?\d+)(?:\.0+|,00?)|="(\d+)"')


def clean_text(value: object) -> str | None:
    """A cell as text without stray spaces. A blank is None, and the code 2.0 is "2"."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    text = " ".join(unicodedata.normalize("NFC", str(value)).translate(_INVISIBLE).split())
    whole = _WHOLE.fullmatch(text)
    return (whole[1] or whole[2]) if whole else text or None


def folded(name: str) -> str:
    """What is left of a name or an id whatever its letter case, or a code's zeros and script."""
    return str(int(name)) if name.isdecimal() and len(name) < 100 else name.casefold()


def clean_column(column: Any) -> Any:
    """A column of ``clean_text``, with None for blanks and an index that counts the rows."""
    blank = column.isna().to_numpy()
    values = column.astype(object).to_numpy()
    cleaned = [None if gap else clean_text(value) for value, gap in zip(values, blank, strict=True)]
    return pd.Series(cleaned, dtype=object)


def respell(column: Any, spellings: Iterable[str]) -> Any:
    """Write names that are alike once ``folded`` as the first of ``spellings`` has them."""
    chosen: dict[str, str] = {}
    for name in spellings:
        chosen.setdefault(folded(name), name)
    return translate(column, chosen)


def translate(column: Any, names: dict[str, Any]) -> Any:
    """Replace the names that are keys of ``names``, in any letter case."""
    by_key = {folded(key): value for key, value in names.items()}
    return pd.Series(
        [by_key.get(folded(name), name) if isinstance(name, str) else None for name in column],
        index=column.index,
        dtype=object,
    )


def commonest_first(column: Any) -> list[str]:
    counts = column.value_counts()
    return sorted(counts.index, key=lambda name: (-counts[name], not name.islower(), name))
