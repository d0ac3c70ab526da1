"""Totals, risk, change and exposure as plain text for a terminal."""

from typing import Any

import pandas as pd
from tabulate import tabulate

from roofsight_core.progress import counted
from roofsight_geo.themes import RISK, TRANSITION, risk_theme
from roofsight_risk.observed import Validation
from roofsight_risk.totals import ALL
from roofsight_risk.transitions import transition_table

SCREENING = "The score is a screening rank, not a loss forecast."
_PATTERNS = {"count": "{:,.0f}", "share": "{:.1%}", "area_m2": "{:,.0f}"}


def figures(row: Any) -> list[str]:
    """A row of totals as its count, share and area, each with any interval."""
    cells = []
    for measure, pattern in _PATTERNS.items():
        value, low, high = (row[measure + end] for end in ("", "_low", "_high"))
        text = "" if pd.isna(value) else pattern.format(value)
        cells.append(
            text if pd.isna(low) else f"{text} ({pattern.format(low)} to {pattern.format(high)})"
        )
    return cells


def _table(rows: Any, heads: Any) -> str:
    align = ["left", *["right"] * (len(heads) - 1)]
    return tabulate(rows, heads, disable_numparse=True, colalign=align if len(rows) else None)


def describe_totals(table: Any) -> str:
    parts = []
    for target, rows in table[table["zone"] == ALL].groupby("target", sort=False):
        basis, checked = rows["basis"].iloc[0], rows["checked"].iloc[0]
        sample = f", from {checked:,} checked, with 95% intervals" if checked else ""
        cells = [[row["class"], *figures(row)] for row in rows.to_dict("records")]
        heads = ("class", "buildings", "share", "roof area, m2")
        parts.append(f"{target}: {basis}{sample}\n{_table(cells, heads)}")
    return "\n\n".join([*parts, *table.attrs["notes"]])


def describe_risk(frame: Any, hazard: str) -> str:
    theme, scores = risk_theme(hazard), frame[hazard + RISK]
    counts = {each.label: (scores == int(each.value)).sum() for each in theme.categories}
    counts[theme.rest.lower()] = scores.isna().sum()
    rows = [(label, f"{n:,}", f"{n / len(frame):.1%}") for label, n in counts.items()]
    parts = [
        f"{theme.title}: {frame.attrs['scenario']}.",
        _table(rows, ("score", "buildings", "share")),
    ]
    if zones := [zone for zone in frame.attrs["top_zones"][:5] if zone["high_risk"]]:
        rows = [(z["zone"], f"{z['high_risk']:,}", f"{z['high_share']:.0%}") for z in zones]
        parts.append(_table(rows, ("most concentrated in", "scored 4 or 5", "share")))
    if frame.attrs["validation"]:
        parts.append(_describe_validation(frame.attrs["validation"]))
    return "\n\n".join([*parts, f"{SCREENING} Most of the default profile's numbers are assumed."])


def _describe_validation(result: Validation) -> str:
    auc, spearman = (
        "undefined" if value is None else f"{value:.3f}"
        for value in (result["auc"], result["spearman"])
    )
    rows = [(r["score"], f"{r['buildings']:,}", f"{r['share']:.0%}") for r in result["by_score"]]
    return (
        f"Against the damage observed on {counted(result['buildings'], 'building')} "
        f"({result['left_out']:,} more had no score or match):\n"
        f"AUC {auc}, where 0.5 is chance; rank correlation {spearman}\n"
        + _table(rows, ("score", "observed", "damaged"))
    )


def describe_change(frame: Any) -> str:
    counts = [(name, f"{n:,}") for name, n in frame[TRANSITION].value_counts().items()]
    table = transition_table(frame)
    rows = [(name, *(f"{n:,}" for n in row)) for name, row in table.iterrows()]
    parts = [_table(counts, ("transition", "buildings"))]
    if rows:
        parts.append(_table(rows, ("before \\ after", *table.columns)))
    return "\n\n".join(parts)


def describe_assets(assets: Any) -> str:
    counts = [(name, f"{n:,}") for name, n in assets["taxonomy"].value_counts().items()]
    return _table(counts, ("taxonomy", "assets"))
