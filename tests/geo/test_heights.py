import geopandas as gpd
import laspy
import numpy as np
import pytest
import rasterio
from pyproj import CRS as System
from rasterio import Affine
from rasterio.merge import merge
from rasterio.transform import from_origin
from scipy.stats import binned_statistic_2d

import roofsight
from roofsight_geo import point_clouds
from roofsight_geo.views import View
from tests.scenes import CRS, NORTH, TRANSFORM, WEST, box, cut, layer, picture, write_raster

FEET = "+proj=utm +zone=20 +datum=WGS84 +units=ft"
FRAME = layer([box(40, 40, 16, 8), box(70, 70, 10, 10)])
MEASURES = ["roof_height_m", "roof_slope_deg", "roof_area_m2"]
# A gable of 30 degrees with eaves at 4 m, and a flat roof at 6 m.
EXPECTED = np.array([[4 + 3.7 * np.tan(np.pi / 6), 30, 128 / np.cos(np.pi / 6)], [6, 0, 100]])


def terrain(x, y):
    return 300 + 0.12 * x - 0.05 * y


def surface(x, y):
    gable = terrain(48, 44) + 4 + (4 - np.abs(y - 44)) * np.tan(np.pi / 6)
    heights = np.where((np.abs(x - 48) < 8) & (np.abs(y - 44) < 4), gable, terrain(x, y))
    heights = np.where((np.abs(x - 75) < 5) & (np.abs(y - 75) < 5), terrain(75, 75) + 6, heights)
    return heights + 9 * (np.hypot(x - 62, y - 56) < 7)  # A tree.


def grid(function, pixel=0.25):
    y, x = (np.indices((int(128 / pixel),) * 2) + 0.5) * pixel
    return function(x, y)[None].astype("float32")


def measured(frame=FRAME, **rasters):
    return roofsight.heights(footprints=frame, **rasters)[MEASURES].to_numpy()


def assert_right(values, metres=0.15, degrees=1):
    assert (np.abs(values - EXPECTED) <= [metres, degrees, 2 * degrees]).all(), values


@pytest.fixture
def dsm(tmp_path):
    return write_raster(tmp_path / "dsm.tif", grid(surface))


def test_a_terrain_model_with_holes_on_another_grid(dsm, tmp_path):
    holed = np.where(grid(surface, 2) > grid(terrain, 2) + 0.1, -9999, grid(terrain, 2))
    dtm = write_raster(
        tmp_path / "dtm.tif", holed, from_origin(WEST, NORTH, 2, 2)
    )  # Nodata is undeclared.
    assert_right(measured(FRAME.to_crs(4326), dsm=dsm, dtm=dtm))


def test_a_surface_alone_on_a_hillside(dsm, tmp_path):
    assert_right(measured(dsm=dsm))
    noisy = grid(surface, 0.05) + np.random.default_rng(0).normal(0, 0.02, (1, 2560, 2560)).astype(
        "float32"
    )
    drone = write_raster(tmp_path / "drone.tif", noisy, from_origin(WEST, NORTH, 0.05, 0.05))
    assert_right(measured(dsm=drone), degrees=1.5)


def test_tiles_with_small_gaps(tmp_path):
    heights = grid(surface)
    heights[:, 168:171, 180:183] = np.nan
    for left, right in ((0, 190), (190, 512)):
        write_raster(
            tmp_path / f"{left}.tif",
            heights[:, :, left:right],
            TRANSFORM @ Affine.translation(left, 0),
        )
    assert_right(measured(dsm=tmp_path))
    assert set(roofsight.heights(footprints=FRAME, dsm=tmp_path).roof_status) == {"ok"}


@pytest.mark.parametrize("told", ["crs", "band", "vertical crs", "option", "scale"])
def test_feet_and_scaled_integers_give_metres(tmp_path, told):
    path, feet = tmp_path / "dsm.tif", grid(surface) / np.float32(0.3048)
    if told == "crs":
        write_raster(path, feet, Affine.scale(1 / 0.3048) @ TRANSFORM, FEET)
    elif told == "scale":
        with rasterio.open(
            write_raster(path, ((grid(surface) - 300) * 1000).astype("int16")), "r+"
        ) as dataset:
            dataset.scales, dataset.offsets = [0.001], [300]
    else:
        with rasterio.open(
            write_raster(path, feet, crs="EPSG:32620+8228" if told == "vertical crs" else CRS), "r+"
        ) as dataset:
            dataset.units = ["ft"] if told == "band" else dataset.units
    assert_right(measured(dsm=path, height_units="ft" if told == "option" else None))


def test_an_ndsm_is_heights_above_the_ground(tmp_path):
    above = np.where(grid(surface) > grid(terrain) + 0.1, 6, 0).astype("float32")
    assert measured(ndsm=write_raster(tmp_path / "a.tif", above))[:, 0] == pytest.approx(6)


def test_the_papers_view_is_metres_above_the_ground(dsm, tmp_path):
    view = View(layers="ndsm", crop="padded", size=30, grow=1.5)
    chip = cut([], FRAME, view, dsm=dsm, dtm=write_raster(tmp_path / "dtm.tif", grid(terrain)))[0][
        1, ..., 0
    ]
    assert (chip[14:16, 14:16].mean(), chip[:3].max()) == pytest.approx((6, 0), abs=0.02)


def test_relief_is_the_same_with_a_margin(dsm):
    view = View(layers="relief", crop="tight", size=32, grow=1.15)
    plain, wide = (cut([], FRAME, view, margin, dsm=dsm)[0] for margin in (False, True))
    assert np.abs(view.middle(wide) - plain).max() <= 2
    assert (
        plain[0, 8, 16, 1] - plain[0, 24, 16, 1] > 50
    )  # The slope that faces the light is brighter.


@pytest.mark.parametrize("crs", [CRS, FEET])
def test_points_in_several_files_and_chunks(tmp_path, monkeypatch, crs):
    monkeypatch.setattr(point_clouds, "_CHUNK", 30_000)
    x, y = np.random.default_rng(0).uniform(20, 100, (2, 200_000))
    z, unit = surface(x, y), 0.3048 if crs == FEET else 1
    kind = np.where(z > terrain(x, y) + 0.1, 1, 2)
    z[::500], kind[::500] = 900, 7  # Birds.
    for name, part in (("west.laz", x < 48), ("east.las", x >= 48)):
        cloud = laspy.create(point_format=6)
        cloud.header.add_crs(System(crs))
        cloud.x, cloud.y, cloud.z = (
            (WEST + x[part]) / unit,
            (NORTH - y[part]) / unit,
            z[part] / unit,
        )
        cloud.classification = kind[part]
        cloud.write(tmp_path / name)
    assert_right(measured(points=tmp_path), metres=0.3, degrees=4)


def test_wrong_heights_are_refused(dsm, tmp_path):
    dtm = write_raster(tmp_path / "dtm.tif", grid(terrain))
    (tmp_path / "a.laz").write_bytes(b"LASF")
    for rasters, words in (
        ({"dsm": dtm, "dtm": dsm}, "swapped"),
        ({"ndsm": dsm}, "is not a DSM"),
        ({"dsm": write_raster(tmp_path / "shade.tif", picture())}, "wrong bands"),
        (
            {
                "dsm": write_raster(
                    tmp_path / "srtm.tif", grid(surface, 32), from_origin(WEST, NORTH, 32, 32)
                )
            },
            "too coarse",
        ),
        ({"dtm": dtm}, "needs --dsm"),
        ({"dsm": dsm, "ndsm": dsm}, "just one"),
        ({"points": tmp_path / "a.laz"}, "as a point cloud"),
    ):
        with pytest.raises(roofsight.RoofsightError, match=words):
            measured(**rasters)


def test_amsterdams_holes_and_a_surface_alone_agree_with_the_whole_terrain(real_data):
    city = real_data / "amsterdam"
    whole, holed, alone = (
        measured(city / "buildings.gpkg", dsm=city / "dsm.tif", dtm=name and city / name)[:, 0]
        for name in ("dtm.tif", "dtm_with_holes.tif", None)
    )
    assert np.percentile(np.abs(holed - whole), 95) < 0.2
    assert np.percentile(np.abs(alone - whole), 95) < 0.5


def test_delfts_points_agree_with_an_independent_gridding(real_data, tmp_path):
    files, frame = (
        sorted((real_data / "delft").glob("*.laz")),
        gpd.read_file(real_data / "delft/buildings.gpkg"),
    )
    clouds = [laspy.read(file) for file in files]
    x, y, z, kind = (
        np.concatenate([np.asarray(c[name]) for c in clouds])
        for name in ("x", "y", "z", "classification")
    )
    folder = point_clouds.grid_points(list(map(str, files)), "EPSG:28992", None, tmp_path)
    (ours,), transform = merge(sorted((folder / "dsm").iterdir()), nodata=np.nan)
    edges = [
        np.arange(n + 1) * 0.5 + start
        for n, start in zip(ours.shape, (-transform.f, transform.c), strict=True)
    ]
    theirs = binned_statistic_2d(-y[kind == 6], x[kind == 6], z[kind == 6], "max", edges).statistic
    assert np.nanmax(np.abs(ours - theirs)) < 1e-3

    # And with no grid at all: the roof's own high points, over the ground points around it.
    points = gpd.GeoDataFrame({"z": z}, geometry=gpd.points_from_xy(x, y), crs=frame.crs)
    tops = points[kind == 6].sjoin(frame).groupby("index_right").z.quantile(0.95)
    grounds = (
        points[kind == 2]
        .sjoin(frame.set_geometry(frame.buffer(4)))
        .groupby("index_right")
        .z.median()
    )
    gap = (
        measured(frame, points=files, assume_crs="EPSG:28992")[:, 0]
        - (tops - grounds).reindex(frame.index)
    ).abs()
    assert gap.median() < 0.25 and gap.quantile(0.9) < 0.7


def test_enlarged_pixels_keep_their_slope(tmp_path):
    path = write_raster(tmp_path / "a.tif", grid(surface, 0.5).repeat(2, axis=1).repeat(2, axis=2))
    assert_right(measured(dsm=path), degrees=3)


def test_undeclared_nodata_is_not_averaged_into_fine_heights(tmp_path):
    heights = grid(surface, 0.05)
    heights[np.random.default_rng(0).random(heights.shape) < 0.002] = -9999
    path = write_raster(tmp_path / "a.tif", heights, from_origin(WEST, NORTH, 0.05, 0.05))
    assert_right(measured(dsm=path), degrees=1.5)


def test_a_raster_that_only_passes_near_does_not_take_a_building_over(dsm, tmp_path):
    near = write_raster(
        tmp_path / "near.tif", grid(surface, 0.16)[:, :, :230], from_origin(WEST, NORTH, 0.16, 0.16)
    )
    assert_right(measured(dsm=[dsm, near]))
    assert set(roofsight.heights(footprints=FRAME, dsm=[dsm, near]).roof_source) == {"dsm.tif"}


def test_razed_buildings_are_measured(dsm):
    assert measured(layer([box(15, 15)]), dsm=dsm)[0, 0] < 0.6
