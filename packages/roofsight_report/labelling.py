"""What a person labels with: an offline page of chips, and a form for QGIS."""

import base64
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import cv2
import numpy as np
import shapely

from roofsight_core.digests import data_digest
from roofsight_geo.crs import LONLAT
from roofsight_report.pages import write_page
from roofsight_report.sheet import Sight

_KEYS = "123456789abcdefghijklmnopqrtuvwyz"
"""Without 0 and x, which mean "can't tell", and s, which saves."""
_QGIS_NULL = "{2839923C-8B7D-419E-B84B-CA2FE9B80EC7}"


def write_labelling_page(
    path: Path,
    title: str,
    frame: Any,
    sights: Sequence[Sight],
    classes: Mapping[str, list[str]],
    hints: Sequence[str],
    advice: str,
) -> None:
    """The page saves ``frame`` as GeoJSON, with the person's answers in the targets' columns."""
    features = json.loads(frame.drop(columns=list(classes)).to_crs(LONLAT).to_json(drop_id=True))
    by_row = {sight.row: sight for sight in sights}
    buildings = [
        {"feature": feature, "hint": hint, **_picture(by_row.get(row))}
        for row, (feature, hint) in enumerate(zip(features["features"], hints, strict=True))
    ]
    data = {
        "id": data_digest([buildings, classes])[:16],
        "file": f"{path.stem}-labels.geojson",
        "keys": _KEYS,
        "targets": list(classes.items()),
        "buildings": buildings,
    }
    write_page("labelling", path, title=title, data=data, advice=advice)


def _picture(sight: Sight | None) -> dict[str, str]:
    if sight is None:
        return {"picture": "", "outline": "", "span": ""}
    pixels = sight.pixels
    if pixels.ndim == 2:
        levels = (255 * pixels / max(pixels.max(), 1)).astype(np.uint8)
        pixels = cv2.applyColorMap(levels, cv2.COLORMAP_VIRIDIS)[..., ::-1]
    jpeg = cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])[1]
    rings = shapely.get_rings(shapely.get_parts(sight.outline))
    points = (shapely.get_coordinates(ring) * (100, -100) / sight.span_m + 50 for ring in rings)
    return {
        "picture": "data:image/jpeg;base64," + base64.b64encode(jpeg.tobytes()).decode(),
        "outline": "".join("M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in ring) for ring in points),
        "span": f"{sight.span_m:.0f} m across",
    }


def labelling_form(
    columns: Sequence[str], classes: Mapping[str, list[str]], hidden: Sequence[str]
) -> str:
    """QML: a list to choose from for each target, all else read-only, and outlines that turn from
    yellow to blue as they are labelled."""
    root = Element("qgis", version="3.28.0", styleCategories="Symbology|Fields|Forms")
    done = " AND ".join('"' + target.replace('"', '""') + '" IS NOT NULL' for target in classes)
    renderer = SubElement(root, "renderer-v2", type="categorizedSymbol", attr=f"if({done}, 1, 0)")
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    for value, label, colour in (
        ("0", "to label", "255,221,0,255"),
        ("1", "done", "0,150,255,255"),
    ):
        SubElement(categories, "category", value=value, label=label, symbol=value, render="true")
        symbol = SubElement(symbols, "symbol", name=value, type="fill", alpha="1")
        layer = SubElement(symbol, "layer", {"class": "SimpleFill"})
        _options(layer, {"style": "no", "outline_color": colour, "outline_width": "0.6"})
    fields = SubElement(root, "fieldConfiguration")
    for target, names in classes.items():
        widget = SubElement(SubElement(fields, "field", name=target), "editWidget", type="ValueMap")
        settings = SubElement(SubElement(widget, "config"), "Option", type="Map")
        choices = SubElement(settings, "Option", name="map", type="List")
        for shown, stored in (("(no label)", _QGIS_NULL), *zip(names, names, strict=True)):
            _options(choices, {shown: stored})
    for name in hidden:
        SubElement(SubElement(fields, "field", name=name), "editWidget", type="Hidden")
    editable = SubElement(root, "editable")
    for name in columns:
        SubElement(editable, "field", name=name, editable=str(int(name in classes)))
    return tostring(root, encoding="unicode")


def _options(parent: Element, settings: Mapping[str, str]) -> None:
    options = SubElement(parent, "Option", type="Map")
    for name, value in settings.items():
        SubElement(options, "Option", name=name, value=value, type="QString")
