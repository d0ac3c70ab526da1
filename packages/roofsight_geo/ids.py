"""Tell which rows of two layers have the same id, after all that spreadsheets do to ids."""

from typing import Any

import numpy as np
import pandas as pd

from roofsight_core.errors import InputError
from roofsight_geo.crs import Ints
from roofsight_geo.labels import folded
from roofsight_geo.layers import Layer

_SHORTENED = r"\d(?:[.,]\d+)?[eE]\+\d+"
_LONG, _ROUNDED, _PADDED = r"[1-9]\d{15,}", r"[1-9]\d{14}0+", r"0\d+"
_AS_TEXT = "Export it again, and keep that column as text from the start."


def shared_id_column(table: Layer, known: Layer) -> str | None:
    """A column that tells the known rows apart, if the table has it and no other disagrees."""
    shared = [n for n in known.attributes if table.find(n) and not _is_measure(known.frame[n])]
    texts = {name: known.text(name).dropna() for name in shared}
    names = [
        n for n, ids in texts.items() if len(ids) == len(ids.categories) > len(known.frame) / 2
    ]
    joins = {rows_by_id(table, known, name).tobytes() for name in names}
    if len(joins) != 1:
        return None
    # A form numbers its own entries, and those would pass for the first buildings.
    own = list(table.text(names[0]))
    is_counter = len(own) < len(known.frame) and own == [str(n + 1) for n in range(len(own))]
    return None if is_counter and len(names) == 1 else names[0]


def ids_of(layer: Layer, column: str) -> Any:
    """The ids as text, indexed by their rows, without the blanks."""
    ids, values = pd.Series(layer.text(column)).dropna().astype("string"), layer.column(column)
    lost = ids[ids.str.fullmatch(_SHORTENED)]
    if values.dtype.kind == "f":
        lost = ids[np.abs(values.to_numpy(float, na_value=np.nan)[ids.index]) >= 2**53]
    if len(lost):
        raise _lost_digits(layer, column, lost)
    return ids


def rows_by_id(new: Layer, known: Layer, column: str) -> Ints:
    """For each row of ``new``, the first row of ``known`` with its id, or -1."""
    mine, theirs = ids_of(new, column), ids_of(known, column).drop_duplicates()
    rows = _looked_up(mine, theirs)
    long = mine[mine.str.fullmatch(_LONG)]  # A spreadsheet keeps 15 digits, and zeros for the rest.
    is_rounded = long.str.fullmatch(_ROUNDED).all() and not theirs.str.fullmatch(_ROUNDED).all()
    if is_rounded and (len(long) >= 5 or (rows[long.index] < 0).any()):
        raise _lost_digits(new, column, long)
    has_zeros = [ids.str.fullmatch(_PADDED).any() for ids in (mine, theirs)]
    if (rows < 0).any() or has_zeros == [False, True]:
        keys, known_keys = mine.map(folded), theirs.map(folded)
        twins = known_keys[known_keys.duplicated(keep=False)]
        # Ids that have lost their zeros match a shorter one exactly, and wrongly.
        is_bare = (has_zeros == [False, True]) & mine.str.isdigit()
        if len(unclear := mine[keys.isin(twins) & ((rows < 0) | is_bare)]):
            could_be = theirs[known_keys == keys[unclear.index[0]]]
            raise InputError(
                f"{new.name}, row {unclear.index[0] + 1}: the {column} '{unclear.iloc[0]}' may be "
                f"{' or '.join(could_be)} of {known.name}. Its leading zeros or its letter case "
                f"were lost. {_AS_TEXT}"
            )
        rows = rows.where(rows >= 0, _looked_up(keys, known_keys.drop_duplicates()))
    return np.array(rows.reindex(range(len(new.frame)), fill_value=-1), np.int64)


def _is_measure(values: Any) -> bool:
    return values.dtype.kind == "f" and bool((values.dropna() % 1 != 0).any())


def _looked_up(wanted: Any, distinct: Any) -> Any:
    position = pd.Index(distinct).get_indexer(wanted)
    return pd.Series(np.append(distinct.index, -1)[position], wanted.index)


def _lost_digits(layer: Layer, column: str, ids: Any) -> InputError:
    return InputError(
        f"{layer.name}, row {ids.index[0] + 1}: the {column} '{ids.iloc[0]}' has lost digits. It "
        f"was too long for a number, and was rounded. {_AS_TEXT}"
    )
