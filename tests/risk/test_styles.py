import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import pyogrio

from roofsight import risk
from roofsight_geo.layer_files import write_layer
from roofsight_geo.layers import read_layer
from tests.risk.towns import judged
from tests.scenes import village

CLASSES = ["metal", 'a "<tile>" & more']


def styles(path):
    return pyogrio.read_dataframe(path, layer="layer_styles")


def test_an_inventory_is_styled_by_its_classes_and_then_by_its_risk(tmp_path):
    frame = judged(village(2), ["metal", None], classes=CLASSES)
    path = write_layer(frame, tmp_path / "roofs.gpkg")
    [style] = styles(path).itertuples()
    assert (style.f_table_name, style.f_geometry_column, style.useAsDefault) == (
        "roofs",
        "geom",
        True,
    )
    renderer = ElementTree.fromstring(style.styleQML).find("renderer-v2")
    assert renderer.get("attr") == '"material_pred"'
    assert [each.get("value") for each in renderer.iter("category")] == [*CLASSES, ""]
    risk(frame, hazard="wind", assume_material="tile", out=path, overwrite=True)
    [qml] = styles(path).styleQML
    assert "wind_risk" in qml
    assert len(read_layer(path).frame) == 2


def test_other_layers_get_only_a_style_that_is_given(tmp_path):
    assert len(pyogrio.list_layers(write_layer(village(2), tmp_path / "a.gpkg"))) == 1
    assert list(styles(write_layer(village(2), tmp_path / "b.gpkg", "<qgis/>")).styleQML) == [
        "<qgis/>"
    ]


def test_the_users_own_default_style_stays(tmp_path):
    frame = judged(village(1), ["metal"], classes=CLASSES)
    path = write_layer(frame, tmp_path / "roofs.gpkg")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE layer_styles SET styleName = 'mine'")
    found = styles(write_layer(frame, path))
    assert dict(zip(found.styleName, found.useAsDefault, strict=True)) == {
        "mine": True,
        "Roofsight": False,
    }
