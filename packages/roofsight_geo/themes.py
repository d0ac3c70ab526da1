"""The ways to colour an inventory, which the QGIS style and the map share."""

from dataclasses import dataclass
from typing import Any

from roofsight_geo.inventory import PREDICTION, targets_of

HAZARDS = ("flood", "wind", "earthquake", "heat")
RISK, CHANGE, TRANSITION = "_risk", "change", "transition"
RISK_NAMES = ("very low", "low", "moderate", "high", "very high")
HIGH_RISK = 4

UNKNOWN_COLOUR = "#8C949C"
# Okabe and Ito's palette and then Paul Tol's, which colour-blind readers can tell apart.
CLASS_COLOURS = (
    *("#56B4E9", "#F0E442", "#009E73", "#CC79A7", "#D55E00", "#0072B2", "#E69F00", "#FFFFFF"),
    *("#332288", "#882255", "#999933", "#44AA99"),
)
_RISK_COLOURS = ("#2C7BB6", "#ABD9E9", "#FFFFBF", "#FDAE61", "#D7191C")  # ColorBrewer's RdYlBu
CHANGE_COLOURS = {
    "damaged": "#F2701D",
    "gone": "#882255",
    "patched": "#56B4E9",
    "repaired": "#0072B2",
    "new": "#009E73",
    "altered": "#CC79A7",
    "unchanged": "#DCE4EA",
    "uncertain": "#F0E442",
}


@dataclass(frozen=True)
class Category:
    value: str
    label: str
    colour: str


@dataclass(frozen=True)
class Theme:
    column: str
    title: str
    categories: list[Category]
    rest: str
    """What to call the rows that fit no category."""


def readable(name: str) -> str:
    text = name.replace("_", " ")
    return text[:1].upper() + text[1:]


def class_theme(column: str, classes: list[str]) -> Theme:
    categories = [
        Category(name, readable(name), CLASS_COLOURS[index % len(CLASS_COLOURS)])
        for index, name in enumerate(classes)
    ]
    return Theme(column, readable(column.removesuffix(PREDICTION)), categories, "Not judged")


def risk_theme(hazard: str) -> Theme:
    categories = [
        Category(str(score), f"{score} {RISK_NAMES[score - 1]}", _RISK_COLOURS[score - 1])
        for score in range(5, 0, -1)
    ]
    return Theme(hazard + RISK, readable(hazard + RISK), categories, "Not assessed")


def change_theme() -> Theme:
    categories = [Category(name, readable(name), c) for name, c in CHANGE_COLOURS.items()]
    return Theme(CHANGE, "Change", categories, "Unknown")


def hazards_of(frame: Any) -> list[str]:
    """The hazards whose risk a layer holds, in the order of its columns."""
    names = (str(name).removesuffix(RISK) for name in frame.columns if str(name).endswith(RISK))
    return [name for name in names if name in HAZARDS and f"{name}_reason" in frame.columns]


def has_change(frame: Any) -> bool:
    return CHANGE in frame.columns and TRANSITION in frame.columns


def main_theme(frame: Any) -> Theme | None:
    """The latest risk or change that was added to a layer, or else its first target."""
    added = [risk_theme(name) for name in hazards_of(frame)] + [change_theme()] * has_change(frame)
    if added:
        return max(added, key=lambda theme: list(frame.columns).index(theme.column))
    for target, classes in targets_of(frame).items():
        column = target + PREDICTION
        return class_theme(
            column, classes or sorted(map(str, frame[column].dropna().unique()))[:100]
        )
    return None
