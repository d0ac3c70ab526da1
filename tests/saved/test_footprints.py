import gzip
import json
import shutil
import stat
import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

import roofsight
from roofsight_geo.layer_files import write_layer
from roofsight_geo.layers import read_layer
from roofsight_geo.matching import first_copies
from tests.scenes import box, layer

LONG_ID = 1234567890123456789


@pytest.fixture
def lonlat(some):
    return some.to_crs("OGC:CRS84")


def test_a_zipped_shapefile_from_a_mac_in_a_legacy_encoding(same, some, tmp_path):
    own = some.to_crs(3857).assign(owner="Hélène", parcel=LONG_ID + some.index)
    own.to_file(tmp_path / "bâti.shp", encoding="cp1252")
    with zipfile.ZipFile(path := tmp_path / "all.zip", "w") as archive:
        for file in tmp_path.glob("bâti.*"):
            archive.write(file, f"export/{file.name}")
            archive.writestr(f"__MACOSX/export/._{file.name}", b"\0")
    result = same(footprints=path)
    assert set(result.owner) == {"Hélène"} and list(result.parcel) == list(own.parcel)

    (tmp_path / "bâti.cpg").unlink()
    with pytest.raises(roofsight.InputError, match=r"not UTF-8.*bâti\.cpg"):
        read_layer(tmp_path / "bâti.shp")
    (tmp_path / "bâti.shx").unlink()
    with pytest.raises(roofsight.InputError, match="shx is missing"):
        read_layer(tmp_path / "bâti.shp")


@pytest.mark.filterwarnings("ignore:Column names longer", "ignore:Normalized/laundered")
def test_a_cut_column_name_is_found_unless_two_were_cut_alike(tmp_path):
    layer([box(0, 0)], roof_material=["tin"]).to_file(path := tmp_path / "a.shp")
    assert list(read_layer(path).column("Roof_Material")) == ["tin"]
    layer([box(0, 0)], roof_material_old=["thatch"], roof_material=["tin"]).to_file(path)
    with pytest.raises(roofsight.InputError, match="roof_mater or roof_mat_1"):
        read_layer(path).require_one("roof_material")


def test_kml(same, lonlat, tmp_path):
    own = lonlat.set_geometry(lonlat.force_3d(12)).rename(columns={"building": "id"})
    own.to_file(tmp_path / "a.kml", driver="KML")
    result = same(footprints=tmp_path / "a.kml", out=tmp_path / "roofs.gpkg")
    assert list(result.id) == list(own.id) and "tessellate" not in result


def test_the_only_polygons_of_a_geopackage_are_its_buildings(same, some, tmp_path):
    path = tmp_path / "town.gpkg"
    some.centroid.to_file(path, layer="wells")
    some.to_file(path, layer="Buildings")
    same(footprints=path)
    some[:3].to_file(path, layer="wards")
    same(footprints=f"{path}|layername=buildings")
    with pytest.raises(roofsight.InputError, match="Did you mean 'Buildings'"):
        read_layer(f"{path}|layername=bildings")


@pytest.mark.parametrize("header", [True, False])
def test_open_buildings(same, lonlat, some, tmp_path, header):
    middle = some.centroid.to_crs(4326)
    table = pd.DataFrame({"latitude": middle.y, "longitude": middle.x, "confidence": 0.8})
    table = table.assign(
        geometry=lonlat.geometry.to_wkt(rounding_precision=9), full_plus_code=some.building
    )
    table.to_csv(path := tmp_path / "8c1_buildings.csv.gz", index=False, header=header)
    same(footprints=path, assume_crs="EPSG:32622")  # That CRS is for some raster.


def test_lines_of_geojson_that_are_named_csv(same, lonlat, tmp_path):
    with gzip.open(path := tmp_path / "part.csv.gz", "wt") as stream:
        stream.writelines(json.dumps(feature) + "\n" for feature in lonlat.iterfeatures())
    same(footprints=path)


@pytest.mark.parametrize(
    "text",
    [
        '\ufeffsep=;\r\nid;outline;note\r\n01;{wkt};"a;b"\r\n',
        'Bâtiments, 2026\n\nid,WKT,note,,\n01,"{wkt}",a;b,,\n,,,,\n',
        "id\tgeom\tnote\r01\t{wkt}\ta;b\r",
    ],
)
def test_a_csv_as_a_spreadsheet_saves_it(tmp_path, text):
    shape = shapely.box(1, 2, 1.5, 2.5)
    (tmp_path / "a.csv").write_bytes(text.format(wkt=shape.wkt).encode())
    frame = read_layer(tmp_path / "a.csv").frame
    assert frame.to_dict("list") == {"id": ["01"], "note": ["a;b"], "geometry": [shape]}
    assert frame.crs == 4326


@pytest.mark.parametrize("suffix", [".gpkg", ".parquet", ".geojson", ".fgb", ".csv"])
def test_overture_as_duckdb_saves_it(same, lonlat, tmp_path, suffix):
    count, tags = len(lonlat), pa.map_(pa.string(), pa.string())
    names = pa.struct([("primary", pa.string()), ("common", tags)])
    table = {
        "id": lonlat.building.to_list(),
        "geometry": lonlat.geometry.to_wkb().to_list(),
        "names": pa.array([{"primary": "École", "common": [("fr", "École")]}] * count, names),
        "sources": [[{"dataset": "OpenStreetMap", "confidence": None}]] * count,
        "num_floors": [2, *[None] * (count - 1)],
        "roof_material": pa.nulls(count, pa.string()),
    }
    (parts := tmp_path / "type=building").mkdir()
    for number, rows in enumerate((slice(40), slice(40, None))):
        pq.write_table(pa.table(table)[rows], parts / f"part-{number}.parquet")
    written = read_layer(same(footprints=parts, out=tmp_path / f"a{suffix}").attrs["path"]).frame
    assert list(written.id) == table["id"] and "École" in str(written.names[0])


def test_every_kind_of_geometry_keeps_its_row(same, some, plain, tmp_path):
    first = some.geometry[0]
    ring = np.array(first.exterior.coords)
    shapes = {
        "duplicate": first,
        "hole": first.difference(first.centroid.buffer(0.5)),
        "parts": first.difference(shapely.LineString(ring[[0, 2]]).buffer(0.05)),
        "crossed": shapely.Polygon(ring[[0, 1, 3, 2]]),
        "collection": shapely.GeometryCollection([first, first.centroid]),
        "null": None,
        "empty": shapely.Polygon(),
        "sliver": shapely.LineString(ring[:2]).buffer(0.01),
        "endless": first.segmentize(first.length / 110_000),
    }
    odd = gpd.GeoDataFrame({"building": list(shapes)}, geometry=[*shapes.values()], crs=some.crs)
    pd.concat([some, odd]).to_file(tmp_path / "a.gpkg")
    result = same(footprints=tmp_path / "a.gpkg").set_index("building")[len(some) :]
    assert list(result.cover_pred[:5]) == [plain.cover_pred[0]] * 5
    assert list(result.roof_status[5:]) == ["bad_geometry"] * 4
    assert result.geometry["crossed"] == shapes["crossed"]


def test_thousands_of_copies_make_no_millions_of_pairs():
    shapes = np.array([box(0, 0), None, box(50, 0), box(0.01, 0)] * 50_000)
    assert list(first_copies(shapes)[-4:]) == [0, 199_997, 2, 0]


def test_columns_that_clash_with_ours_are_kept(same, lonlat, tmp_path):
    document = json.loads(lonlat.to_json(drop_id=True))
    for number, feature in enumerate(document["features"]):
        feature["properties"]["id"] = 90 - number // 2  # GDAL would like it for a key.
        feature["properties"] |= {"geometry": "traced", "ROOF_STATUS": "mine", "cover_pred": "x"}
    (tmp_path / "a.geojson").write_text(json.dumps(document))
    same(footprints=tmp_path / "a.geojson", out=tmp_path / "a.gpkg")
    row = read_layer(tmp_path / "a.gpkg").frame.iloc[3]
    assert row.id == 89
    assert (row.geometry_input, row.ROOF_STATUS_input, row.cover_pred_input) == (
        "traced",
        "mine",
        "x",
    )


def test_ids_in_an_index_are_kept(some, tmp_path):
    some.set_index("building").to_parquet(tmp_path / "a.parquet")
    for path in (
        tmp_path / "a.parquet",
        write_layer(some.set_index("building"), tmp_path / "a.fgb"),
    ):
        assert list(read_layer(path).frame.building) == list(some.building)


def test_awkward_paths_in_a_read_only_folder(same, island, some, tmp_path):
    (folder := tmp_path / "Relevé aérien [2026] #1; 100% sûr! 屋根").mkdir()
    some.to_file(tmp_path / "a.gpkg")
    inputs = {
        "footprints": shutil.move(tmp_path / "a.gpkg", folder / "bâti; nord.gpkg"),
        "image": shutil.copy(island.image, folder / "vol 1.tif").parent,
    }
    before = {path: path.stat().st_mtime_ns for path in (folder, *folder.iterdir())}
    for path in before:
        path.chmod(stat.S_IRUSR | stat.S_IXUSR)
    try:
        same(**inputs, out=(out := tmp_path / "à voir!" / "toits; 1.gpkg"))
    finally:
        folder.chmod(stat.S_IRWXU)
    assert len(read_layer(out).frame) == len(some)
    assert {path: path.stat().st_mtime_ns for path in (folder, *folder.iterdir())} == before


@pytest.mark.parametrize("form", ["geometry", "outline"])
def test_polygons_are_taken_before_their_centroids(tmp_path, form):
    shape = shapely.box(1, 2, 1.5, 2.5)
    cell = shape.wkb_hex if form == "geometry" else shape.wkt
    (tmp_path / "a.csv").write_text(f'plot,centre,{form}\nx,{shape.centroid},"{cell}"\n')
    assert list(read_layer(tmp_path / "a.csv").frame.geometry) == [shape]
