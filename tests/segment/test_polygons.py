import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from rasterio.transform import Affine
from rasterio.warp import calculate_default_transform, reproject

import roofsight
from roofsight_serving.shards import Shards
from tests.scenes import CRS, TRANSFORM, box, layer, spoil_block, write_raster
from tests.segment.painted import paint, terraces, write_bundle

TOWN = terraces(0)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_bundle(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return write_raster(tmp_path_factory.mktemp("image") / "town.tif", paint(TOWN))


@pytest.fixture(scope="module")
def found(model, image):
    return roofsight.score(model, image=image)


def assert_clean(frame, town=TOWN, least_iou=0.88):
    assert frame.is_valid.all() and set(frame.geom_type) == {"Polygon"}
    left, right = frame.sindex.query(frame.geometry, "intersects")
    assert (left == right).all()
    results = roofsight.evaluate(frame, truth=town)
    assert len(frame) == len(town)
    assert [results[name].overall.macro_f1.value for name in ("outlines", "cover")] == [1, 1]
    assert results["outlines"].overall.pixel_iou > least_iou


def test_each_house_comes_out_once_and_whole(found):
    assert_clean(found, least_iou=0.93)
    assert found.roof_plan_m2.max() == pytest.approx(200 * 14, rel=0.01)
    assert np.median(found.roof_plan_m2) == pytest.approx(63, rel=0.03)
    assert np.median(found.count_coordinates()) < 12
    assert set(found.roof_status) == {"ok"} and set(found.roof_source) == {"town.tif"}
    assert roofsight.check(inventory=found).passed


@pytest.mark.parametrize("seed", range(1, 5))
def test_any_town_comes_out_whole_wherever_windows_and_shards_end(model, tmp_path, seed):
    random, town = np.random.default_rng(seed), terraces(seed)
    east, north = random.integers(0, 900, 2) / 4
    image = write_raster(
        tmp_path / "a.tif", paint(town), Affine.translation(east, north) @ TRANSFORM
    )
    town, sizes = town.set_geometry(town.translate(east, north)), (random.integers(1, 700), 9000)
    small, large = (roofsight.score(model, image=image, shard_size=int(n)) for n in sizes)
    assert list(small.geometry.to_wkb()) == list(large.geometry.to_wkb())
    pd.testing.assert_frame_equal(small, large, check_exact=True)
    assert_clean(small, town)


def test_a_stopped_job_carries_on(model, image, found, tmp_path, monkeypatch, capsys):
    job, commit = {"image": image, "out": tmp_path / "a.gpkg", "shard_size": 1}, Shards.commit
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Shards, "commit", lambda s, n, arrays: 1 / (n - 9) and commit(s, n, arrays))
        roofsight.score(model, **job)
    pd.testing.assert_frame_equal(roofsight.score(model, **job), found, check_exact=True)
    assert "Resuming: 9 of" in capsys.readouterr().err


def test_tiles_at_another_resolution_and_in_degrees_give_the_same_houses(model, image, tmp_path):
    with rasterio.open(image) as source:
        place, width, height = calculate_default_transform(CRS, 4326, 1700, 1700, *source.bounds)
        pixels = np.zeros((3, height, width), np.uint8)
        reproject(rasterio.band(source, [1, 2, 3]), pixels, dst_transform=place, dst_crs=4326)
    for y, x in np.ndindex(3, 3):
        part, corner = pixels[:, y * 600 :, x * 600 :], Affine.translation(x * 600, y * 600)
        write_raster(tmp_path / f"{y}{x}.tif", part[:, :600, :600], place @ corner, 4326, nodata=0)
    result = roofsight.score(model, image=tmp_path)
    assert result.crs == 4326 and result.roof_source.nunique() == 9
    assert_clean(result)


def test_squared_corners_are_right_angles(model, image):
    squared = roofsight.score(model, image=image, square=True)
    assert_clean(squared)
    turns = [
        np.diff(np.angle(np.diff(np.array(p.exterior.coords) @ (1, 1j)))) for p in squared.geometry
    ]
    assert np.mean(np.abs(np.cos(np.concatenate(turns))) < 0.05) > 0.7
    assert np.median(squared.area / squared.minimum_rotated_rectangle().area) > 0.98


@pytest.mark.parametrize("suffix", [".gpkg", ".parquet", ".geojson", ".fgb", ".csv"])
def test_no_buildings_is_an_empty_file(model, tmp_path, suffix):
    image = write_raster(tmp_path / "field.tif", np.full((3, 90, 90), 30, np.uint8))
    result = roofsight.score(model, image=image, out=tmp_path / f"none{suffix}")
    assert result.empty and "cover_pred" in result
    assert (gpd.read_parquet if suffix == ".parquet" else gpd.read_file)(result.attrs["path"]).empty


def test_the_class_raster_is_a_cog_of_the_polygons(model, tmp_path):
    pixels = paint(TOWN)
    pixels[:, :, :100] = 0
    image, out = write_raster(tmp_path / "a.tif", pixels, nodata=0), tmp_path / "classes.tif"
    result = roofsight.score(model, image=image, class_raster=out)
    assert 0 < (result.roof_status == "partial").sum() <= TOWN.intersects(box(24, 0, 2, 250)).sum()
    with rasterio.open(out) as file:
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG" and file.overviews(1)
        assert file.tags(1)["CLASS_2"] == "tin" and file.colormap(1)[1] != file.colormap(1)[2]
        assert file.transform == TRANSFORM @ Affine.translation(100, 0)
        expected = ((pixels[0] > 1).astype(int) + (pixels[2] > 1))[:, 100:]
        assert np.mean(file.read(1) == expected) > 0.99


def test_footprints_are_confirmed_missing_or_new(model, image):
    gone, far = box(3, 3), box(900, 0)
    fused = shapely.union_all(TOWN.geometry[1:5].buffer(0.01))
    known = layer([fused, *TOWN.geometry[8:], gone, far, None])
    known["id"] = np.arange(len(known)) + 2**60
    result = roofsight.score(model, image=image, footprints=known)
    assert list(result.id[: len(known)]) == list(known.id)
    expected = ["confirmed"] * (len(known) - 3) + ["missing", "", ""] + ["new"] * 4
    assert list(result.roof_match.fillna("")) == expected
    assert list(result.cover_pred[1 : len(known) - 3]) == list(TOWN.cover[8:])
    assert list(result.roof_status[-7:-4]) == ["missing", "no_data", "bad_geometry"]


def test_cloud_is_not_destruction_and_blank_imagery_is_refused(model, tmp_path):
    pixels = paint(TOWN)
    pixels[:, :400] = np.reshape((110, 255, 255), (3, 1, 1))
    result = roofsight.score(model, image=write_raster(tmp_path / "a.tif", pixels), footprints=TOWN)
    hidden = result[TOWN.within(box(0, 0, 250, 92)).reindex(result.index, fill_value=False)]
    assert (
        len(hidden) > 30
        and hidden.roof_match.isna().all()
        and set(hidden.roof_status) == {"no_data"}
    )
    with pytest.raises(roofsight.GateError, match="100% of the footprints are not found"):
        roofsight.score(
            model, image=write_raster(tmp_path / "b.tif", pixels * 0 + 1), footprints=TOWN
        )


def test_a_giant_comes_out_once_and_whole(model, tmp_path):
    giant = layer(
        [box(5, 5, 330, 25).union(box(310, 5, 25, 40)), box(20, 35)], cover=["tin", "tile"]
    )
    image = write_raster(tmp_path / "a.tif", paint(giant, 1400)[:, :200])
    assert_clean(roofsight.score(model, image=image), giant, 0.99)


def test_a_corrupt_block_costs_only_its_own_houses(model, tmp_path, capsys):
    image = write_raster(tmp_path / "a.tif", paint(TOWN), compress="deflate", tiled=True)
    lost = spoil_block(image, TOWN)
    result = roofsight.score(model, image=image)
    assert not result.intersects(lost.buffer(-1)).any()
    assert (result.roof_status == "ok").sum() >= (~TOWN.dwithin(lost, 1)).sum()
    assert "WARNING" in capsys.readouterr().err


def test_evaluation_counts_misses_and_false_finds_on_labelled_ground_only(found):
    west = TOWN[TOWN.within(box(0, 0, 100, 215))]
    partly = roofsight.evaluate(found, truth=west)["outlines"]
    assert partly.overall.macro_f1.value > 0.97 and partly.outside > 50
    everywhere = roofsight.evaluate(found, truth=west, labelled_area=layer([box(0, 0, 250, 250)]))
    building = everywhere["outlines"].overall.per_class["building"]
    assert (building.recall.value, building.precision.value) == (1, round(len(west) / len(TOWN), 6))
    fused = layer(TOWN.buffer(0.01).union_all().geoms)
    blobs = roofsight.evaluate(fused, truth=TOWN)["outlines"].overall
    assert blobs.pixel_iou > 0.99 and blobs.macro_f1.value == pytest.approx(
        2 / (101 + 26), abs=1e-5
    )
