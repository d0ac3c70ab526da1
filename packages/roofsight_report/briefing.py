"""The printable summary under the map: headline figures and tables."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from roofsight_core.progress import counted
from roofsight_geo.inventory import MODEL, UNJUDGED
from roofsight_geo.themes import CHANGE, HIGH_RISK, RISK, UNKNOWN_COLOUR, hazards_of, readable
from roofsight_metrics.scores import Estimate, Scores
from roofsight_report.map_data import View
from roofsight_report.outcomes import figures
from roofsight_risk.buildings import UNCERTAIN, UNFAMILIAR, Buildings
from roofsight_risk.profile import Profile, list_numbers
from roofsight_risk.ranking import rank_zones
from roofsight_risk.totals import ALL, NOT_JUDGED, UNCORRECTED
from roofsight_risk.transitions import FROM, TO, transition_table
from roofsight_risk.units import INTENSITIES
from roofsight_risk.zones import Zones

_TOP_ZONES, _MOST_ZONES = 8, 40
_BASES = {
    "corrected": "Corrected by {checked:,} buildings checked at random, with 95% intervals.",
    "sample": "Estimated from {checked:,} buildings checked at random, with 95% intervals.",
    "uncorrected": "Uncorrected counts: no checked sample measures their error.",
    "as recorded": "As recorded in the file.",
}


@dataclass(frozen=True)
class Row:
    label: str
    cells: list[str]
    colour: str = ""
    count: float = 0
    place: dict[str, Any] | None = None
    """What a click on it shows on the map."""


@dataclass(frozen=True)
class Table:
    title: str
    heads: list[str]
    rows: list[Row]
    caption: str = ""
    kind: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    lead: str
    tables: list[Table] = field(default_factory=list)


def headlines(buildings: Buildings, views: list[View]) -> list[tuple[str, str, str]]:
    """A figure, what it counts, and a smaller line."""
    count = len(buildings)
    unjudged = int(buildings.has_status(*UNJUDGED).sum())
    cards = [(f"{count:,}", "buildings", f"{unjudged:,} could not be judged" if unjudged else "")]
    for view in views:
        if view.theme.column == CHANGE:
            label, hit, open_ = "roofs damaged", view.count("damaged"), view.count("", "uncertain")
            rest = f"{open_:,} uncertain or unknown"
        elif view.theme.column.endswith(RISK):
            label, hit = f"at high {view.theme.title.lower()}", view.count(str(HIGH_RISK), "5")
            open_ = view.count("")
            rest = f"{open_:,} not assessed"
        else:
            continue
        cards.append((f"{hit:,}", label, f"{hit / count:.0%} of all" + f"; {rest}" * bool(open_)))
    if len(cards) == 1 and (doubtful := int(buildings.has_status(UNCERTAIN, UNFAMILIAR).sum())):
        cards.append((f"{doubtful:,}", "worth a second look", "unsure or unfamiliar"))
    return cards


def sections(
    buildings: Buildings, views: list[View], totals: Any, zones: Zones | None
) -> list[Section]:
    overall, found, roofs = totals[totals["zone"] == ALL], [], []
    hazards = {hazard + RISK: hazard for hazard in hazards_of(buildings.frame)}
    for view in views:
        name = view.theme.column
        rows = overall[overall["target"] == name.removesuffix("_pred")]
        if rows.empty:
            continue
        table = _totals(view, rows)
        by_zone = [_by_zone(view, totals, rows["target"].iloc[0])] if zones else []
        if name == CHANGE:
            tables = [table, *_transitions(buildings), *by_zone]
            found.append(Section("Change", view.note, tables))
        elif name in hazards:
            tables = [table, *_hotspots(buildings, hazards[name], zones)]
            found.append(Section(view.theme.title, view.note, tables))
        else:
            roofs += [table, *by_zone]
    return [*found, *[Section("The roofs", "", roofs)] * bool(roofs)]


def _totals(view: View, totals: Any) -> Table:
    rows = {row["class"]: row for row in totals.to_dict("records")}
    categories = {each.value or NOT_JUDGED: each for each in view.categories}
    listed = [
        Row(
            categories[name].label if name in categories else readable(name),
            figures(rows[name]),
            categories[name].colour if name in categories else UNKNOWN_COLOUR,
            float(np.nan_to_num(rows[name]["count"])),
        )
        for name in dict.fromkeys([*categories, *rows])
        if name in rows
    ]
    first = totals.iloc[0]
    caption = _BASES[first["basis"]].format(checked=first["checked"])
    caption += " Shares leave out the last row." * (NOT_JUDGED in rows)
    heads = ["", "Buildings", "Share", "Roof area, m²"]
    return Table(view.theme.title, heads, listed, caption, "wide" if first["checked"] else "")


def _by_zone(view: View, totals: Any, target: str) -> Table:
    rows = totals[(totals["target"] == target) & (totals["zone"] != ALL)]
    grid = rows.pivot(index="zone", columns="class", values="count")
    labels = {each.value or NOT_JUDGED: each.label for each in view.categories}
    grid = grid[[name for name in dict.fromkeys([*labels, *grid.columns]) if name in grid]]
    largest = grid.loc[grid.sum(axis=1).sort_values(ascending=False).index[:_MOST_ZONES]]
    listed = [Row(zone, [f"{n:,.0f}" for n in row.fillna(0)]) for zone, row in largest.iterrows()]
    caption = f"The largest {len(listed)} of {len(grid):,} zones." * (len(listed) < len(grid))
    heads = ["", *(labels.get(name, name) for name in grid.columns)]
    return Table(f"{view.theme.title} by zone", heads, listed, caption, "wide")


def _transitions(buildings: Buildings) -> list[Table]:
    if not (buildings.find(FROM) and buildings.find(TO)):
        return []
    table = transition_table(buildings.frame)
    rows = [
        Row(readable(name), [f"{n:,}" if n else "·" for n in row]) for name, row in table.iterrows()
    ]
    heads = ["From ↓ to →", *map(readable, table.columns)]
    caption = "Uncertain and unknown buildings are left out."
    return [Table("From each class to each", heads, rows, caption)] * bool(rows)


def _hotspots(buildings: Buildings, hazard: str, zones: Zones | None) -> list[Table]:
    if zones:
        names, member = zones.names, zones.member
    elif buildings.exactly(f"{hazard}_zone"):
        text = buildings.text(f"{hazard}_zone")
        names, member = (
            [*text.categories, ""],
            np.where(text.isna(), len(text.categories), text.codes),
        )
    else:
        return []
    scores = buildings.numbers(hazard + RISK)
    index = buildings.numbers(f"{hazard}_index") if buildings.exactly(f"{hazard}_index") else scores
    table = rank_zones(names, member, scores, index)
    lonlat = pd.DataFrame(buildings.sites.lonlat).groupby(member).median()
    metres = pd.DataFrame(buildings.sites.metres[:, ::-1]).groupby(member)
    corners = metres.min(), metres.max()
    top = table[table["high_risk"] > 0].dropna(subset="rank").nsmallest(_TOP_ZONES, "rank")
    rows = [
        Row(
            row.zone,
            [
                f"{row.high_risk:,}",
                f"{row.high_share:.0%}",
                "{1:.4f}, {0:.4f}".format(*lonlat.loc[row.Index]),
            ],
            place={"column": hazard + RISK, "bounds": [c.loc[row.Index].tolist() for c in corners]},
        )
        for row in top.itertuples()
    ]
    heads = ["", "At high risk", "Share", "Latitude, longitude"]
    caption = (
        "High risk is a score of 4 or 5. A share counts for more where it rests on more buildings."
    )
    return [Table("Where high risk is most concentrated", heads, rows, caption)] * bool(rows)


def accuracy(buildings: Buildings, scores: Mapping[str, Scores] | None) -> Section | None:
    """``scores`` are the model's test figures by target. None where no model had a part."""
    if not buildings.find(MODEL):
        return None
    title, models = "How far to trust it", buildings.text(MODEL).categories[:5]
    lead = f"The roofs were judged by the model {', '.join(models)}."
    if not scores:
        unknown = "No test figures came with this page, so take its accuracy as unknown."
        return Section(title, f"{lead} {unknown}")
    tables = []
    for target, score in scores.items():
        rows = [
            Row(readable(name), [f"{c.support:,}", _percent(c.recall), _percent(c.precision)])
            for name, c in score.per_class.items()
        ]
        caption = f"Macro F1 {score.macro_f1}, on {counted(score.buildings, 'test building')}."
        if score.pixel_iou is None:
            caption += f" Right for {_percent(score.accuracy)} of them."
        heads = ["", "Tested", "Found", "Right when named"]
        tables.append(Table(f"Accuracy: {target}", heads, rows, caption))
    lead += (
        " It was tested on ground that it did not learn from; brackets hold 95% intervals. "
        "On other places or imagery, or after a storm, it may do worse."
    )
    return Section(title, lead, tables)


def limits(buildings: Buildings, totals: Any) -> list[str]:
    """What this inventory in particular cannot say."""
    counts = {
        "could not be judged, and none of those is counted as safe": buildings.has_status(
            *UNJUDGED
        ),
        "had an answer that the model was unsure of": buildings.has_status(UNCERTAIN),
        "looked unlike the roofs that the model learned from": buildings.has_status(UNFAMILIAR),
        "had no position, and cannot be drawn": ~buildings.sites.placed,
    }
    found = [
        f"{counted(int(r.sum()), 'building')} {what}." for what, r in counts.items() if r.any()
    ]
    if (totals["basis"] == UNCORRECTED).any():
        found.append(
            "Uncorrected counts repeat the model's mistakes, most of all for rare classes."
        )
    return [*found, *totals.attrs["cautions"]]


def _percent(estimate: Estimate) -> str:
    return f"{estimate.value:.0%} ({estimate.low * 100:.0f} to {estimate.high:.0%})"


def assumptions(buildings: Buildings, profiles: list[Profile]) -> list[Section]:
    """For each hazard, the numbers of whichever of the profiles gave its scores."""
    found = []
    for hazard in hazards_of(buildings.frame):
        title = f"The numbers behind the {hazard} scores"
        used = (
            list(buildings.text(f"{hazard}_profile").categories)
            if buildings.exactly(f"{hazard}_profile")
            else []
        )
        profile = next((each for each in profiles if [each.label] == used), None)
        if profile is None:
            lead = (
                f"The profile that gave them ({', '.join(used) or 'unnamed'}) did not come with "
                "this page, so take every number as an assumption."
            )
            found.append(Section(title, lead))
            continue
        numbers = list_numbers(profile, hazard)  # type: ignore[arg-type]
        scale = INTENSITIES[hazard]
        rows = [Row(each.name, [each.value, each.basis]) for each in numbers]
        cited = [
            name for name in profile.sources if any(n.basis.endswith(f" {name}") for n in numbers)
        ]
        caption = " ".join(f"{name}: {profile.sources[name]}" for name in cited)
        lead = (
            f"From the profile {profile.label}. A curve leads from the {scale.quantity}, in "
            f"{next(iter(scale.units))}, to an index of harm from 0 to 1. A factor multiplies the "
            "odds of harm, where its layer was given."
        )
        found.append(
            Section(title, lead, [Table("", ["", "Value", "Basis"], rows, caption, "wide prose")])
        )
    return found
