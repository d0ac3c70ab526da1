import unicodedata

import pandas as pd
import pyogrio
import pytest
import shapely

import roofsight
from roofsight_geo.attaching import on_footprints
from roofsight_geo.labels import clean_column, respell
from roofsight_geo.layers import Layer, read_labels, read_layer
from tests.scenes import box, layer, village


@pytest.fixture
def checked(truth, some):
    return truth[truth.building.isin(some.building)].reset_index(drop=True)


def joined(tmp_path, ids, text):
    """The row of the footprint that each line of a CSV is given."""
    (tmp_path / "a.csv").write_text(f"id;kind\n{text}", "utf-8")
    town = village(len(ids), id=ids)
    labels = on_footprints(read_labels(tmp_path / "a.csv", None, []), Layer("town", town), None)
    return [shape and list(town.geometry).index(shape) for shape in labels.frame.geometry]


def test_one_class_however_it_is_typed():
    typed = [
        "Tôle",
        " tôle\u00a0",
        unicodedata.normalize("NFD", "TÔLE"),
        "\u200fصفيح",
        "صفيح",
        "瓦",
    ]
    names = clean_column(pd.Series([*typed, 2, 2.0, "2,0", "०२", '="2"', "1,000", " "]))
    assert list(respell(names, names.dropna())) == [
        *["Tôle"] * 3,
        *("صفيح", "صفيح", "瓦"),
        *["2"] * 5,
        *("1,000", None),
    ]


@pytest.mark.parametrize("form", ["points", "latitude", "csv", "xlsx", "ods", "frame"])
def test_truth_in_any_form_gives_the_same_figures(plain, checked, tmp_path, form):
    table = pd.DataFrame({"Building ": checked.building, "COVER": checked.cover.str.title() + " "})
    titled = pd.DataFrame([["Roof survey", None], [None] * 2, table.columns, *table.to_numpy()])
    path = tmp_path / f"a.{form.replace('latitude', 'csv')}"
    if form == "points":
        source = checked[["cover"]].set_geometry(checked.centroid.to_crs(4326))
    elif form == "latitude":
        points = checked.centroid.to_crs(4326)
        table = pd.DataFrame({"cover": checked.cover, "Lat": points.y, "Lon": points.x})
        table.to_csv(source := path, sep=";", decimal=",", index=False)
    elif form == "csv":
        titled.to_csv(source := path, sep=";", header=False, index=False, encoding="utf-8-sig")
    elif form == "frame":
        source = table[::-1]
    else:
        titled.columns = ["Field1", "Field2"]  # GDAL writes no header of these names.
        pyogrio.write_dataframe(titled, source := path)
    assert roofsight.evaluate(plain, truth=source) == roofsight.evaluate(plain, truth=checked)


def test_a_project_from_a_table_or_from_points_is_the_one_from_polygons(start, truth, tmp_path):
    known, footprints = truth[truth["first"]], truth[["building", "geometry"]]
    known[["building", "cover"]].to_csv(tmp_path / "a.csv", sep=";", index=False)
    points = known[["cover"]].set_geometry(known.representative_point())
    projects = [start(tmp_path / "polygons", labels=known)] + [
        start(tmp_path / name, labels=labels, footprints=footprints)
        for name, labels in (("table", tmp_path / "a.csv"), ("points", points))
    ]
    for project in projects:
        batch = read_layer(max(project.glob("annotations/*.gpkg"))).frame
        for column in ("building", "cover", "geometry"):
            assert list(batch[column]) == list(known[column])
        assert (project / "split.json").read_text() == (projects[0] / "split.json").read_text()

    with pytest.raises(roofsight.InputError, match=r"holds points.*--footprints"):
        start(tmp_path / "bare", labels=points)
    table = truth[["building", "cover"]]
    assert sum(roofsight.add(projects[1], labels=table).sides.values()) > 1.8 * len(known)
    roofsight.add(projects[0], labels=table[:200])  # It knows only the buildings of its labels.
    batch = read_layer(max(projects[0].glob("annotations/*.gpkg"))).frame
    assert list(batch.building) == list(known.building[known.index < 200])


def test_a_sample_may_come_back_as_a_table(plain, checked):
    totals = [
        roofsight.totals(plain.assign(roof_seen=False), truth=each[::2], assume_random=True)
        for each in (checked, pd.DataFrame(checked[["building", "cover"]]))
    ]
    pd.testing.assert_frame_equal(*totals)
    assert set(totals[1].basis) == {"corrected"}


def test_ids_match_as_text(tmp_path, capsys):
    assert joined(tmp_path, ["007", "7", "07"], "07;a\n007;b\n") == [2, 0]
    assert joined(tmp_path, ["007", "010", "B2"], "10;a\n;\n7.0;b\nb2;c\n") == [1, 0, 2]
    long = [2**60 + 1, 2**60 + 2]
    assert joined(tmp_path, long, f"{long[1]};a\n5;b\n") == [1, None]
    assert "left out 1 label" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("ids", "text", "cause"),
    [
        (["007", "7"], "7;a\n", "may be 007 or 7"),
        ([2**60, 2**60 + 1], "1,15292E+18;a\n", "lost digits"),
        ([10**17 + n for n in range(9)], f"{10**17};a\n" * 9, "lost digits"),
        ([2.0**60, 2.0**61], f"{2**60};a\n", "lost digits"),
        (["a", "b"], "c;a\n", "No label"),
    ],
)
def test_ids_that_a_spreadsheet_has_spoilt_are_named(tmp_path, ids, text, cause):
    with pytest.raises(roofsight.InputError, match=cause):
        joined(tmp_path, ids, text)


def test_a_point_goes_to_the_building_that_it_plainly_means():
    horseshoe = box(100, 0, 30, 30).difference(box(105, 0, 20, 25))
    town = layer([box(0, 0), box(12, 0), box(0, 0), horseshoe, box(110, 14, 10, 8)])
    places = [box(x, 3, 0, 0).bounds[:2] for x in (4, -3, 10, 60)]
    points = layer([*shapely.points(places), horseshoe.centroid], kind=list("abcde"))
    shapes = on_footprints(Layer("points", points), Layer("town", town), None).frame.geometry
    assert list(shapes) == [box(0, 0), box(0, 0), None, None, horseshoe]


def test_a_csv_in_another_encoding_is_named(plain, tmp_path):
    (tmp_path / "a.csv").write_bytes("building;cover\n1;tôle\n".encode("cp1252"))
    with pytest.raises(roofsight.InputError, match="CSV UTF-8"):
        roofsight.evaluate(plain, truth=tmp_path / "a.csv")


def test_a_tag_of_openstreetmap_is_a_column(tmp_path):
    tags = [{"building": "yes", "roof:material": "tin"}, {"building": "yes"}]
    (tmp_path / "a.geojson").write_text(village(2, tags=tags).to_json(to_wgs84=True))
    labels = read_labels(tmp_path / "a.geojson", None, ["roof:material"])
    assert list(clean_column(labels.column("roof:material"))) == ["tin", None]


@pytest.mark.parametrize(
    "text",
    [
        "Material,survey of 2026\nid,material,notes\n1,long,x\n2,tile,\n",
        "id,material\n1,long\n2,tile,rusty,old,bent\n",
        "material,size\nlong,x\ntile,long\n",
    ],
)
def test_neither_a_title_nor_a_row_is_taken_for_the_header(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    labels = read_labels(tmp_path / "a.csv", None, ["material"])
    assert list(labels.column("material")) == ["long", "tile"]


@pytest.mark.parametrize("columns", [{"id": [1, 2]}, {"id": [1, 3], "plot": ["B", "C"]}])
def test_a_forms_own_numbers_are_not_taken_for_ids(columns):
    town = Layer("town", village(3, id=[1, 2, 3], plot=list("ABC")))
    with pytest.raises(roofsight.InputError, match="--id-column"):
        on_footprints(read_labels(pd.DataFrame(columns), None, []), town, None)


def test_a_stated_id_outranks_the_place(plain, checked):
    astray = checked.set_geometry(checked.translate(15))
    by_id = roofsight.evaluate(plain, truth=astray, id_column="building")
    assert by_id == roofsight.evaluate(plain, truth=checked)
