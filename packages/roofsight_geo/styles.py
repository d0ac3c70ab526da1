"""QGIS styles: write one for a theme, and keep it in a GeoPackage."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from roofsight_geo.themes import UNKNOWN_COLOUR, Category, Theme, main_theme, risk_theme

_NAME = "Roofsight"
_TABLE = """
CREATE TABLE IF NOT EXISTS layer_styles (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT(256),
    f_table_schema TEXT(256), f_table_name TEXT(256), f_geometry_column TEXT(256),
    styleName TEXT(30), styleQML TEXT, styleSLD TEXT, useAsDefault BOOLEAN, description TEXT,
    owner TEXT(30), ui TEXT(30),
    update_time DATETIME DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now'))
)"""


def default_style(frame: Any) -> str | None:
    """QML that colours an inventory by its main theme. None for any other layer."""
    theme = main_theme(frame)
    if theme is None:
        return None
    points = frame.geometry.iloc[:1000].dropna().geom_type.str.endswith("Point")
    return _qml(theme, '"' + theme.column.replace('"', '""') + '"', points.mean() > 0.5)


def zone_style() -> str:
    """QML that shades ranked zones by their share of high risk."""
    colours = [category.colour for category in reversed(risk_theme("flood").categories)]
    steps = [
        Category(str(i), f"{20 * i} to {20 * i + 20}% at high risk", colours[i]) for i in range(5)
    ]
    theme = Theme("high_share", "High risk", steps, "Not assessed")
    return _qml(theme, 'if("high_share" = 1, 4, to_int(floor("high_share" * 5)))', False)


def _qml(theme: Theme, field: str, points: bool) -> str:
    root = Element("qgis", version="3.28.0", styleCategories="Symbology")
    renderer = SubElement(root, "renderer-v2", type="categorizedSymbol", attr=field)
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    kind, drawer = ("marker", "SimpleMarker") if points else ("fill", "SimpleFill")
    # To QGIS, a category with an empty value takes all the other rows.
    entries = [(each.value, each.label, each.colour) for each in theme.categories]
    for number, (value, label, colour) in enumerate([*entries, ("", theme.rest, UNKNOWN_COLOUR)]):
        SubElement(
            categories, "category", value=value, label=label, symbol=str(number), render="true"
        )
        symbol = SubElement(symbols, "symbol", name=str(number), type=kind, alpha="1")
        options = SubElement(SubElement(symbol, "layer", {"class": drawer}), "Option", type="Map")
        settings = {"color": colour, "outline_color": "35,35,35,140", "outline_width": "0.1"}
        for name, setting in settings.items():
            SubElement(options, "Option", name=name, value=setting, type="QString")
    return tostring(root, encoding="unicode")


def store_style(geopackage: Path, layer: str, qml: str | None) -> None:
    """Replace our style for a layer. A default that the user saved in QGIS stays the default."""
    with closing(sqlite3.connect(geopackage)) as database, database:
        styled = "SELECT 1 FROM sqlite_master WHERE name = 'layer_styles'"
        if qml is None and not database.execute(styled).fetchone():
            return
        database.execute(_TABLE)
        database.execute(
            "INSERT OR IGNORE INTO gpkg_contents (table_name, data_type, identifier, srs_id) "
            "VALUES ('layer_styles', 'attributes', 'layer_styles', 0)"
        )
        names = {"layer": layer, "name": _NAME, "qml": qml}
        database.execute(
            "DELETE FROM layer_styles WHERE f_table_name = :layer AND styleName = :name", names
        )
        database.execute(
            "INSERT INTO layer_styles (f_table_catalog, f_table_schema, f_table_name, "
            "f_geometry_column, styleName, styleQML, styleSLD, useAsDefault) "
            "SELECT '', '', table_name, column_name, :name, :qml, '', NOT EXISTS "
            "(SELECT 1 FROM layer_styles WHERE f_table_name = :layer AND useAsDefault) "
            "FROM gpkg_geometry_columns WHERE table_name = :layer AND :qml IS NOT NULL",
            names,
        )
