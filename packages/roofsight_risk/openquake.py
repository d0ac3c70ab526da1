"""An exposure model for the OpenQuake engine: a CSV of assets, and the XML that names it."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np
import pandas as pd

from roofsight_core.progress import note
from roofsight_geo.inventory import STATUS
from roofsight_risk.answers import Answers
from roofsight_risk.buildings import Buildings, words
from roofsight_risk.profile import Form, Profile, Roof
from roofsight_risk.zones import Zones

TABLE, MODEL = "exposure.csv", "exposure.xml"
_NRML = "http://openquake.org/xmlns/nrml/0.5"
_ID = r"[A-Za-z0-9_][A-Za-z0-9_-]{0,49}"
_NUMBERS = ("lon", "lat", "number", "area", "structural")


def taxonomy(roof: Roof | None, form: Form | None, walls: bool) -> str:
    """A GEM taxonomy string. It has no code for a missing roof, so that says nothing of one."""
    top = "+".join(filter(None, (form.code if form else "", roof.covering if roof else "")))
    if roof and roof.state == "roofless":
        top = ""
    return "/".join(filter(None, (roof.walls if roof and walls else "", top))) or "UNK"


def list_assets(
    buildings: Buildings,
    roofs: Answers | None,
    forms: Answers | None,
    profile: Profile,
    zones: Zones | None,
    id_column: str | None,
    walls: bool,
    cost_per_m2: float | None,
) -> Any:
    """One asset for each building that has a place, as its likeliest kind."""
    count, sites = len(buildings), buildings.sites
    kinds, shapes = [None, *profile.roofs.values()], [None, *profile.forms.values()]
    roof, form = (a.likeliest + 1 if a else np.zeros(count, int) for a in (roofs, forms))
    strings = [taxonomy(kind, shape, walls) for kind in kinds for shape in shapes]
    table = pd.DataFrame(
        {
            "id": _ids(buildings, id_column),
            "lon": sites.lonlat[:, 0].round(7),
            "lat": sites.lonlat[:, 1].round(7),
            "taxonomy": words(strings, roof * len(shapes) + form),
            "number": 1,
        }
    )
    area = sites.area_m2
    if np.isfinite(area).any():
        if (points := np.isnan(area) & sites.placed).any():
            note(f"{points.sum():,} buildings have no outline, and get the median area.")
        table["area"] = np.nan_to_num(area, nan=np.nanmedian(area)).round(1)
    if cost_per_m2 is not None:
        table["structural"] = (table["area"] * cost_per_m2).round(2)
    table["roof"] = words(["unknown", *profile.roofs], roof)
    if buildings.find(STATUS):
        table["status"] = _tag(buildings.text(STATUS))
    if zones:
        table["zone"] = _tag(pd.Categorical.from_codes(zones.member, zones.names))
    if not sites.placed.all():
        note(f"{(~sites.placed).sum():,} rows have no position, and are left out.")
    if (absent := buildings.absent).any():
        note(f"{absent.sum():,} buildings are missing or gone, and are left out.")
    return table[sites.placed & ~absent].reset_index(drop=True)


def _ids(buildings: Buildings, column: str | None) -> Any:
    """The user's own ids where OpenQuake takes them, and otherwise the number of each row."""
    if column := column or buildings.id_column():
        own = pd.Series(buildings.text(column)).astype("string[pyarrow]")
        safe = own.str.replace(r"[^A-Za-z0-9_-]|^-", "_", regex=True)
        if safe.str.fullmatch(_ID, na=False).all() and safe.is_unique:
            if (safe != own).any():
                note(
                    f"OpenQuake's ids are letters, digits, - and _, so the rest of '{column}' is _."
                )
            return safe.array
        note(f"'{column}' cannot give OpenQuake distinct ids, so assets are numbered by their row.")
    return ("row_" + pd.Series(np.arange(1, len(buildings) + 1)).astype("string[pyarrow]")).array


def _tag(values: Any) -> Any:
    """OpenQuake refuses a blank tag, and gives "?" and "*" meanings of its own."""
    names = [name if name.strip("?*") else "unknown" for name in values.categories]
    return words(names, values.codes).fillna("unknown")


def describe_assets(assets: Any, table: str, currency: str, path: Path) -> None:
    """Write the XML for the assets, which are in the file ``table`` beside it."""
    root = Element("nrml", xmlns=_NRML)
    model = SubElement(
        root, "exposureModel", id="roofsight", category="buildings", taxonomySource="GEM taxonomy"
    )
    SubElement(
        model, "description"
    ).text = "Roofs from Roofsight. Any walls are inferred from them."
    conversions = SubElement(model, "conversions")
    if "area" in assets:
        SubElement(conversions, "area", type="aggregated", unit="SQM")
    costs = SubElement(conversions, "costTypes")
    if "structural" in assets:
        SubElement(costs, "costType", name="structural", type="aggregated", unit=currency)
    tags = [name for name in assets if name not in ("id", "taxonomy", *_NUMBERS)]
    SubElement(model, "tagNames").text = " ".join(tags)
    SubElement(model, "assets").text = table
    indent(root)
    ElementTree(root).write(path, "utf-8", xml_declaration=True)
