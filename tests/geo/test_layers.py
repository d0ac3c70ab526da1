import csv
import json

import geopandas as gpd
import pandas as pd
import pyogrio
import pytest
import shapely

from roofsight_core.errors import InputError
from roofsight_geo.inventory import with_columns
from roofsight_geo.layer_files import write_layer
from roofsight_geo.layers import read_layer
from tests.scenes import CRS, box, layer


def awkward():
    shapes = [box(90, 90), None, shapely.MultiPolygon([box(0, 0), box(20, 0.123456789)])]
    ids = pd.array([2**60 + 1, None, 7], "Int64")
    return layer(
        shapes, osm=ids, code=["007", None, "tôle 屋根"], fid=[3, 1, 1], geom=["a", "b", "c"]
    )


@pytest.mark.parametrize("suffix", [".gpkg", ".parquet", ".geojson", ".fgb"])
def test_rows_columns_and_geometry_survive(tmp_path, suffix):
    frame = awkward()
    back = read_layer(write_layer(frame, tmp_path / f"a{suffix}")).frame
    assert back.crs == frame.crs
    assert list(back.geometry) == list(frame.geometry)
    assert list(back.columns) == list(frame.columns)
    for name in ("osm", "code", "fid", "geom"):
        assert back[name].dropna().to_dict() == frame[name].dropna().to_dict()


def test_a_csv_keeps_its_crs_and_text_and_runs_no_formula(tmp_path):
    frame = layer([box(0, 0)] * 4, note=["=1+1", "@x", "-3", "007"], height=[-1.5, 0, 1, 2])
    path = write_layer(frame, tmp_path / "a.csv")
    rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    assert [row["note"] for row in rows] == ["'=1+1", "'@x", "-3", "007"]
    assert rows[0]["height"] == "-1.5"
    back = read_layer(path).frame
    assert (back.crs, back.note[3], back.geometry[0]) == (CRS, "007", box(0, 0))


def test_other_layers_of_a_geopackage_stay(tmp_path):
    path = tmp_path / "roofs.gpkg"
    layer([box(0, 0)], road=["main"]).to_file(path, layer="wards")
    for count in (1, 2):
        write_layer(layer([box(0, 0)] * count), path)
    assert {name for name, _ in pyogrio.list_layers(path)} == {"wards", "roofs"}
    assert len(read_layer(f"{path}|layername=roofs").frame) == 2
    with pytest.raises(InputError, match="several layers"):
        read_layer(path)


def test_a_meaningful_primary_key_is_kept(tmp_path):
    layer([box(0, 0)] * 2, fid=[4, 9]).to_file(tmp_path / "a.gpkg")
    written = write_layer(read_layer(tmp_path / "a.gpkg").frame, tmp_path / "b.gpkg")
    assert list(gpd.read_file(written, fid_as_index=True).index) == [4, 9]


def test_metres_in_a_geojson_without_a_crs_are_not_taken_for_degrees(tmp_path):
    (path := tmp_path / "a.geojson").write_text(
        layer([box(0, 0)]).set_crs(None, allow_override=True).to_json()
    )
    assert read_layer(path).frame.crs is None
    assert read_layer(path, CRS).frame.crs == CRS


def test_a_clashing_column_is_kept():
    merged = with_columns(layer([box(0, 0)], Roof_Status=["mine"]), {"roof_status": ["ok"]})
    assert (merged.Roof_Status_input[0], merged.roof_status[0]) == ("mine", "ok")


def test_unreadable_files_are_named(tmp_path):
    for name, content in (("a.gpkg", b"junk"), ("b.parquet", b""), ("c.csv", b"id,x\n1,2\n")):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=name):
            read_layer(tmp_path / name)


def test_a_spreadsheets_empty_rows_are_no_buildings(tmp_path):
    polygon = '"POLYGON ((0 0, 1 0, 1 1, 0 0))"'
    (tmp_path / "a.csv").write_text(f"id;WKT\n01;{polygon}\n;\n  \n02;\n03;{polygon}\n;\n")
    assert list(read_layer(tmp_path / "a.csv").frame.id) == ["01", "02", "03"]


def test_curves_feature_ids_and_free_form_tags(tmp_path):
    (tmp_path / "a.csv").write_text('id,WKT\n7,"CURVEPOLYGON(CIRCULARSTRING(0 0,2 0,0 0))"\n')
    circle = read_layer(tmp_path / "a.csv").frame
    assert (circle.id[0], circle.geometry[0].area) == ("7", pytest.approx(3.14, abs=0.01))

    features = [
        {"type": "Feature", "id": key, "properties": {"tags": {"levels": levels}}, "geometry": None}
        for key, levels in ((77, 2), (33, "two"))
    ]
    (tmp_path / "a.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    back = read_layer(
        write_layer(read_layer(tmp_path / "a.geojson").frame, tmp_path / "a.parquet")
    ).frame
    assert list(back.id) == [77, 33]
    assert json.loads(back.tags[1]) == {"levels": "two"}


def test_a_row_counter_can_serve_as_an_id(tmp_path):
    path = write_layer(layer([box(0, 0)] * 2, fid=[1, 2]), tmp_path / "a.gpkg")
    assert list(read_layer(path, keep_key=True).column("fid")) == [1, 2]
