"""What the map's script needs: outlines, ways to colour them, and what a click shows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely

from roofsight_geo.crs import Floats, Ints
from roofsight_geo.inventory import STATUS
from roofsight_geo.themes import (
    CHANGE,
    HIGH_RISK,
    RISK,
    TRANSITION,
    UNKNOWN_COLOUR,
    Category,
    Theme,
    change_theme,
    class_theme,
    has_change,
    hazards_of,
    readable,
    risk_theme,
)
from roofsight_report.outcomes import SCREENING
from roofsight_risk.answers import Answers
from roofsight_risk.buildings import Buildings
from roofsight_risk.transitions import CHANCE, FROM, REASON
from roofsight_risk.zones import Zones

_UNIT_M = 0.05
_CONFIDENCE = [  # From viridis, so that doubt is bright.
    (0.0, "Under 60%", "#FDE725"),
    (0.6, "60 to 80%", "#5EC962"),
    (0.8, "80 to 95%", "#21918C"),
    (0.95, "95% or more", "#3B528B"),
]
_STATUSES = {
    "ok": "Judged",
    "uncertain": "Judged, but the model is unsure",
    "unfamiliar": "Unlike the roofs that the model learned from",
    "partial": "Only partly seen",
    "no_data": "Not seen",
    "bad_geometry": "The outline is unusable",
}


@dataclass(frozen=True)
class View:
    theme: Theme
    codes: Ints
    """Each building's category, or one past the last."""
    note: str
    lines: dict[str, Any]
    """What a click says under this heading, as columns of text."""
    bars: dict[str, Floats]
    before: Ints | None = None

    @property
    def categories(self) -> list[Category]:
        return [*self.theme.categories, Category("", self.theme.rest, UNKNOWN_COLOUR)]

    def count(self, *values: str) -> int:
        wanted = [i for i, each in enumerate(self.categories) if each.value in values]
        return int(np.isin(self.codes, wanted).sum())


def make_views(buildings: Buildings, answers: list[Answers]) -> list[View]:
    views = [_change_view(buildings)] if has_change(buildings.frame) else []
    views += [_risk_view(buildings, hazard) for hazard in hazards_of(buildings.frame)]
    views += [_class_view(buildings, each) for each in answers]
    if predicted := [each.confidence for each in answers if each.predicted]:
        least = np.minimum.reduce(predicted)
        steps = [Category(label, label, colour) for _, label, colour in _CONFIDENCE]
        codes = np.searchsorted([start for start, *_ in _CONFIDENCE], least, "right") - 1
        theme = Theme("confidence", "Confidence", steps, "Not judged")
        note = "The probability of the model's least sure answer for each roof."
        views.append(View(theme, np.where(np.isnan(least), len(steps), codes), note, {}, {}))
    if not views:
        views.append(
            View(class_theme("buildings", ["building"]), np.zeros(len(buildings), int), "", {}, {})
        )
    return views


def _codes(text: Any, theme: Theme) -> Ints:
    values = [each.value for each in theme.categories]
    own = [values.index(name) if name in values else len(values) for name in text.categories]
    return np.asarray(np.array([*own, len(values)])[text.codes], np.int64)


def _present(buildings: Buildings, read: Any, columns: dict[str, str]) -> dict[str, Any]:
    return {label: read(name) for label, name in columns.items() if buildings.exactly(name)}


def _change_view(buildings: Buildings) -> View:
    theme = change_theme()
    lines = _present(buildings, buildings.text, {"": REASON, "Before": FROM})
    if "Before" in lines:
        lines["Before"] = lines["Before"].map(readable, na_action="ignore")
    steps = buildings.text(TRANSITION)
    lines["Transition"] = steps.map(
        lambda s: readable(s) if " to " in s else None, na_action="ignore"
    )
    bars = _present(buildings, buildings.numbers, {"Probability": CHANCE})
    note = "A damaged roof is newly under tarpaulin, or newly missing."
    return View(theme, _codes(buildings.text(CHANGE), theme), note, lines, bars)


def _risk_view(buildings: Buildings, hazard: str) -> View:
    theme = risk_theme(hazard)
    lines = _present(
        buildings, buildings.text, {"": f"{hazard}_reason", "Advice": f"{hazard}_advice"}
    )
    ends = _present(
        buildings, buildings.text, {end: f"{hazard}_risk_{end}" for end in ("min", "max")}
    )
    if len(ends) == 2:
        least, most = (pd.Series(end).astype("string") for end in ends.values())
        lines["Could be"] = (least + " to " + most).where((least != most).fillna(False))
    bars = _present(
        buildings, buildings.numbers, {f"Chance of {HIGH_RISK} or 5": f"{hazard}_high_chance"}
    )
    if "Could be" in lines:  # Where the roof leaves no doubt, a percentage would only look exact.
        bars = {k: np.where(lines["Could be"].isna(), np.nan, v) for k, v in bars.items()}
    scenarios = _present(buildings, buildings.text, {"": f"{hazard}_scenario"}).get("")
    stated = (
        [] if scenarios is None else [name.split("; factors")[0] for name in scenarios.categories]
    )
    note = "".join(f"Scenario: {name}. " for name in stated[:3]) + SCREENING
    return View(theme, _codes(buildings.text(hazard + RISK), theme), note, lines, bars)


def _class_view(buildings: Buildings, answers: Answers) -> View:
    theme, count = class_theme(answers.column, answers.classes), len(answers.classes)
    chances = np.where(answers.judged, answers.chances.T, np.nan)
    bars = (
        dict(zip(map(readable, answers.classes), chances, strict=True)) if answers.predicted else {}
    )
    before = None
    if has_change(buildings.frame) and buildings.find(FROM):
        earlier = buildings.text(FROM)
        if earlier.categories.isin(answers.classes).sum() > len(earlier.categories) / 2:
            before = _codes(earlier, theme)
    note = "The likeliest class, by the model." if answers.predicted else "As recorded in the file."
    note += " The counts are for the later survey." * (before is not None)
    return View(theme, np.where(answers.judged, answers.likeliest, count), note, {}, bars, before)


def _text(column: Any, rows: Any) -> dict[str, Any]:
    codes, values = pd.factorize(pd.Series(column)[rows])
    return {"values": list(map(str, values)), "codes": codes.tolist()}


def _outlines(shapes: Any) -> dict[str, Any]:
    """Rings as steps from point to point, in whole units. A mere point is a ring of one."""
    parts, owner = shapely.get_parts(shapely.simplify(shapes, _UNIT_M), return_index=True)
    areas = shapely.get_type_id(parts) == shapely.GeometryType.POLYGON
    rings, part = shapely.get_rings(parts[areas], return_index=True)
    bare = np.setdiff1d(np.arange(len(shapes)), owner[areas])
    owner = np.concatenate([owner[areas][part], bare])
    rings = np.concatenate([rings, shapely.point_on_surface(shapes[bare])])[
        np.argsort(owner, kind="stable")
    ]
    points, ring = shapely.get_coordinates(rings, return_index=True)
    sizes = np.bincount(ring, minlength=len(rings))
    closing = np.cumsum(sizes)[sizes > 1] - 1
    points = np.rint(np.delete(points, closing, axis=0) / _UNIT_M).astype(np.int64)
    return {
        "unit": _UNIT_M,
        "rings": np.bincount(owner, minlength=len(shapes)).tolist(),
        "sizes": (sizes - (sizes > 1)).tolist(),
        "steps": np.diff(points, axis=0, prepend=0).ravel().tolist(),
    }


def map_data(
    buildings: Buildings, shapes: Any, views: list[View], zones: Zones | None, shown: list[str]
) -> dict[str, Any]:
    """``shapes`` are the buildings on the map's plane. Those with no place are left out."""
    rows, sites = buildings.sites.placed, buildings.sites
    facts = {str(buildings.column(name).name): buildings.text(name) for name in shown}
    filters = {}
    if zones:
        filters["Zone"] = pd.Categorical.from_codes(zones.member, zones.names)
    if buildings.find(STATUS):
        filters["Status"] = buildings.text(STATUS).map(
            lambda s: _STATUSES.get(s, s), na_action="ignore"
        )
    area = pd.Series(buildings.roof_area_m2).round()
    facts |= filters | {"Roof area": area.map("{:,.0f} m²".format, na_action="ignore")}
    return {
        "outlines": _outlines(shapes[rows]),
        "lonlat": np.rint(sites.lonlat[rows] * 1e5).astype(int).ravel().tolist(),
        "facts": [{"label": label, **_text(column, rows)} for label, column in facts.items()],
        "filters": list(filters),
        "views": [
            {
                "id": view.theme.column,
                "title": view.theme.title,
                "note": view.note,
                "categories": [vars(each) for each in view.categories],
                "codes": view.codes[rows].tolist(),
                "before": None if view.before is None else view.before[rows].tolist(),
                "lines": [{"label": k, **_text(column, rows)} for k, column in view.lines.items()],
                "bars": [
                    {
                        "label": k,
                        "percent": np.rint(np.nan_to_num(v[rows] * 100, nan=-1))
                        .astype(int)
                        .tolist(),
                    }
                    for k, v in view.bars.items()
                ],
            }
            for view in views
        ],
    }
