"""The gate on labels: every class can be learned, and none is another one misspelt."""

import json
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import pandas as pd
from rapidfuzz.distance import DamerauLevenshtein

from roofsight_core.progress import counted
from roofsight_gates.findings import Finding
from roofsight_gates.suite import Check, Failure, always, expect, run_suite
from roofsight_geo.labels import MOST_CLASSES

Relabel = Mapping[str, Mapping[str, str | None]]

_FEW = 20


def check_classes(labels: Any, learned: Any, relabel: Relabel, least: int) -> list[Finding]:
    """``labels`` has a column for each target; ``learned`` marks the rows that train."""
    findings = run_suite(
        pd.DataFrame({"target": labels.columns, "classes": labels.nunique().to_numpy()}),
        [
            Check(
                "Each target has classes to tell apart",
                expect.ExpectColumnValuesToBeBetween(
                    column="classes", min_value=2, max_value=MOST_CLASSES
                ),
                lambda bad: (
                    " ".join(
                        f"'{row.target}' has {counted(row.classes, 'class', 'classes')} among the "
                        f"usable labels, and needs 2 to {MOST_CLASSES}."
                        for row in bad.rows.itertuples()
                    )
                    + " Add labels, or check labels.targets in params.yaml."
                ),
            )
        ],
    )
    if findings[0].outcome == "refused":
        return findings
    table = pd.concat([_facts(labels[t], learned, relabel.get(t, {})) for t in labels.columns])
    faulty = table[~table.spelt | (table.labels < least)]

    def misspelt(bad: Failure) -> str:
        return "\n".join(
            f"{_named(row)} looks like a misspelling of '{row.twin}'. "
            "If it is a class of its own, map it to itself."
            for row in bad.rows.itertuples()
        ) + ("" if (table.labels[table.spelt] < least).any() else _advice(relabel, faulty))

    def rare(bad: Failure) -> str:
        return "\n".join(
            f"{_named(row)} is too rare to learn: a class needs {least}. "
            "Label more, map it to another class, or drop it with null."
            for row in bad.rows.itertuples()
        ) + _advice(relabel, faulty)

    def untrained(bad: Failure) -> str:
        return "\n".join(
            f"{_named(row)} has no label on the training side. Label it in more places."
            for row in bad.rows.itertuples()
        ) + _advice(relabel, bad.rows)

    def few(bad: Failure) -> str:
        names = "; ".join(_named(row) for row in bad.rows.itertuples())
        return f"Rare, so likely to be learned poorly: {names}." + _advice(relabel, bad.rows)

    table["enough"] = (table.labels >= least) | ~table.spelt
    table["ample"] = table.labels >= _FEW
    return findings + run_suite(
        table,
        [
            Check("No class is a misspelling", always("spelt"), misspelt),
            Check("No class is too rare", always("enough"), rare),
        ],
        [Check("Every class is trained on", always("trained"), untrained)],
        [Check("Every class has ample labels", always("ample"), few, refuses=False)],
    )


def _facts(labels: Any, learned: Any, relabel: Mapping[str, str | None]) -> Any:
    counts = labels.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    names = list(counts.index)
    meant = {name.casefold() for name in relabel.values() if name}
    twins = [
        None
        if name.casefold() in meant
        else next((o for o in names[:i] if _misspells(name, o, counts[name] / counts[o])), None)
        for i, name in enumerate(names)
    ]
    return pd.DataFrame(
        {
            "target": labels.name,
            "name": names,
            "labels": counts.to_numpy(),
            "twin": [twin or "" for twin in twins],
            "spelt": [twin is None for twin in twins],
            "trained": counts.index.isin(labels[learned]),
        }
    )


def _misspells(name: str, other: str, frequency: float) -> bool:
    if re.findall(r"\d+", name) != re.findall(r"\d+", other):
        return False  # Codes such as RMT1 and RMT6 differ on purpose,
    if re.sub(r"[\W_]\w$", "", name) == re.sub(r"[\W_]\w$", "", other):
        return False  # and so do "type A" and "type B".
    first, second = _letters(name), _letters(other)
    if first == second:
        return len(first) > 2
    slips = 0 if max(len(first), len(second)) < 4 else 2 if len(second) >= 8 else 1
    distance = DamerauLevenshtein.distance(first, second)
    # The farther apart two words are, the rarer one must be to count as a slip.
    return 0 < distance <= slips and frequency <= (0.5 if distance == 1 else 0.05)


def _letters(name: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", name.casefold()) if c.isalnum())


def _named(row: Any) -> str:
    return f"{row.target} '{row.name}' ({counted(row.labels, 'label')})"


def _advice(relabel: Relabel, rows: Any) -> str:
    mended = {target: dict(names) for target, names in relabel.items()}
    for row in rows.itertuples():
        names = mended.setdefault(row.target, {})
        for old in [row.name, *(old for old, new in names.items() if new == row.name)]:
            names[old] = row.twin or None
    line = json.dumps(mended, ensure_ascii=False)
    return f"\nTo map or drop, make the relabel line of params.yaml:\n    relabel: {line}"
