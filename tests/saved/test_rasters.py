import numpy as np
import pytest
import rasterio
import shapely
from pyproj import CRS
from rasterio import Affine
from rasterio.enums import ColorInterp, Resampling
from rasterio.transform import array_bounds
from rasterio.warp import calculate_default_transform, reproject

import roofsight
from roofsight_geo.mosaic import open_mosaic
from tests.scenes import write_raster

FEET = "+proj=utm +zone=22 +datum=WGS84 +units=us-ft"


def warped(scene, crs, to=None, zoom=1.3):
    pixels, transform, own = scene
    height, width = pixels.shape[1:]
    if to is None:
        size = {"dst_width": int(width * zoom), "dst_height": int(height * zoom)}
        bounds = array_bounds(height, width, transform)
        to = calculate_default_transform(own, crs, width, height, *bounds, **size)
    result = np.zeros((3, to[2], to[1]), np.uint8)
    where = {"src_transform": transform, "src_crs": own, "dst_transform": to[0], "dst_crs": crs}
    reproject(pixels, result, resampling=Resampling.cubic, **where)
    return result, to[0], crs


def with_band(scene, band):
    return np.concatenate([scene[0], band[None].astype(np.uint8)]), *scene[1:]


@pytest.mark.parametrize(
    ("dtype", "white", "nodata"),
    [
        ("uint16", 65535, 0),
        ("int16", 10_000, -9999),
        ("float32", 1, np.nan),
        ("float32", 1, np.finfo("float32").min),
    ],
)
def test_deep_imagery(same, scene, tmp_path, dtype, white, nodata):
    pixels = (scene[0] * (white / 255)).astype(dtype)
    pixels[:, :3] = nodata
    same(image=write_raster(tmp_path / "a.tif", pixels, *scene[1:], nodata=nodata))


def test_a_nodata_value_that_is_not_declared_is_still_a_gap(bundle, scene, some, tmp_path):
    pixels = (scene[0] / 255).astype("float32")
    pixels[:, : pixels.shape[1] // 2] = -9999
    image = write_raster(tmp_path / "a.tif", pixels, *scene[1:])
    status = roofsight.score(bundle, footprints=some, image=image).roof_status
    north = some.bounds.miny > (scene[1] @ (0, pixels.shape[1] // 2))[1]
    assert set(status[north]) == {"no_data"} and "ok" in set(status[~north])


def test_a_fourth_band_of_infrared_is_no_alpha(same, scene, some, tmp_path):
    """Dark roofs reflect none, and GDAL calls the band alpha unasked."""
    infrared = np.random.default_rng(0).integers(1, 256, scene[0].shape[1:])
    infrared *= 1 - rasterio.features.rasterize(some.geometry, infrared.shape, transform=scene[1])
    path = write_raster(tmp_path / "a.tif", *with_band(scene, infrared))
    with rasterio.open(path) as dataset:
        assert dataset.colorinterp[3] == ColorInterp.alpha
    same(image=path)


@pytest.mark.parametrize("kind", ["alpha", "mask"])
def test_a_later_flight_hides_nothing_where_it_is_masked(same, island, scene, tmp_path, kind):
    shown = np.zeros(scene[0].shape[1:], np.uint8)
    shown[:, : shown.shape[1] // 2] = 255
    late = np.where(shown, scene[0], np.uint8(90)), *scene[1:]
    path = write_raster(
        tmp_path / "late.tif", *(with_band(late, shown) if kind == "alpha" else late)
    )
    if kind == "mask":
        with rasterio.open(path, "r+") as dataset:
            dataset.write_mask(shown)
    assert set(same(image=[island.image, path]).roof_source) == {"image.tif", "late.tif"}


def test_bands_are_found_by_their_names(same, scene, tmp_path):
    backward = scene[0][::-1], *scene[1:]
    path = write_raster(tmp_path / "a.tif", *with_band(backward, scene[0][0]))
    with rasterio.open(path, "r+") as dataset:
        dataset.descriptions = ("B2 (Blue)", "B3 (Green)", "B4 (Red)", "Near infrared")
    same(image=path)
    with rasterio.open(path, "r+") as dataset:
        dataset.descriptions = ("NIR", "R", "G", "")
    with pytest.raises(roofsight.GateError, match="wrong bands"):
        same(image=path)


def test_a_palette(bundle, scene, some, tmp_path):
    levels = np.array([8, 8, 4])[:, None, None]
    numbers = np.ravel_multi_index(scene[0] * levels // 256, levels.ravel()).astype("u1")
    colours = (np.indices(levels.ravel()).reshape(3, -1) + 0.5) * 256 // levels[:, 0]
    path = write_raster(tmp_path / "palette" / "a.tif", numbers[None], *scene[1:])
    with rasterio.open(path, "r+") as dataset:
        dataset.write_colormap(1, dict(enumerate(map(tuple, colours.T.astype(int).tolist()))))
    full = write_raster(tmp_path / "a.tif", colours[:, numbers].astype("u1"), *scene[1:])
    first, second = (
        roofsight.score(bundle, footprints=some, image=each, accept_drift=True)
        for each in (path, full)
    )
    assert first.equals(second)


def test_turned_and_south_up(same, scene, tmp_path):
    pixels, transform, crs = scene
    flipped = transform @ Affine(1, 0, 0, 0, -1, pixels.shape[1])
    same(image=write_raster(tmp_path / "up.tif", pixels[:, ::-1], flipped, crs))
    side, middle = 2 * max(pixels.shape), Affine.translation(*np.array(pixels.shape[:0:-1]) / 2)
    turn = (
        middle @ Affine.rotation(31) @ Affine.scale(0.75) @ Affine.translation(-side / 2, -side / 2)
    )
    turned = warped(scene, crs, (transform @ turn, side, side))
    same(resampled=True, image=write_raster(tmp_path / "turned.tif", *turned, nodata=0))


def test_a_world_file_with_or_without_its_prj(same, scene, tmp_path):
    path = write_raster(tmp_path / "a.png", *scene, driver="PNG", worldfile="YES", zlevel=1)
    (tmp_path / "a.png.aux.xml").unlink()
    with pytest.raises(roofsight.GateError, match="--assume-crs"):
        same(image=tmp_path)
    same(image=tmp_path, assume_crs=scene[2].to_string())
    path.with_suffix(".prj").write_text(CRS(scene[2]).to_wkt("WKT1_ESRI"))
    same(image=tmp_path)


def test_jpeg_2000(same, scene, tmp_path):
    lossless = {"driver": "JP2OpenJPEG", "quality": 100, "reversible": True}
    same(resampled=True, image=write_raster(tmp_path / "a.jp2", *scene, **lossless).parent)


def test_overlapping_tiles_in_degrees_in_feet_and_at_other_resolutions(same, scene, tmp_path):
    for number, (crs, zoom) in enumerate(((4326, 1.5), (FEET, 1.2), (scene[2], 2))):
        pixels, transform, _ = warped(scene, crs, zoom=zoom)
        left = max(pixels.shape[2] * number // 3 - 20, 0)
        part = pixels[:, :, left : pixels.shape[2] * (number + 1) // 3 + 20]
        place = transform @ Affine.translation(left, 0)
        write_raster(tmp_path / f"{number}.tif", part, place, crs, nodata=0)
    assert same(resampled=True, image=tmp_path).roof_source.nunique() == 3


def test_tiles_and_footprints_that_are_cut_at_the_antimeridian(same, scene, some, tmp_path):
    x = some.geometry[50].centroid.x
    fiji = f"+proj=tmerc +lon_0=180 +x_0={x} +y_0=3560000 +datum=WGS84"
    step, across = 4e-6, 2100
    north = some.set_crs(fiji, allow_override=True).to_crs(4326).total_bounds[3] + 1e-4
    for name, edge in (("west", 180 - step * across), ("east", -180)):
        to = (Affine(step, 0, edge, 0, -step, north), across, across)
        write_raster(tmp_path / f"{name}.tif", *warped((*scene[:2], fiji), 4326, to), nodata=0)
    pacific = some.set_crs(fiji, allow_override=True).to_crs(
        "+proj=longlat +datum=WGS84 +lon_wrap=180"
    )
    halves = [pacific.intersection(shapely.box(edge, -90, edge + 180, 90)) for edge in (0, 180)]
    cut = halves[0].union(halves[1].translate(-360)).set_crs(4326, allow_override=True)
    assert cut[50].geom_type == "MultiPolygon"
    result = same(resampled=True, image=tmp_path, footprints=some.set_geometry(cut))
    assert set(result.roof_source) == {"west.tif", "east.tif"}


def test_a_feathered_edge_is_still_alpha(scene, tmp_path):
    side = scene[0].shape[2]
    ramp = np.broadcast_to(((np.arange(side) - side / 2 + 40) * 3).clip(0, 255), scene[0].shape[1:])
    assert (
        open_mosaic(write_raster(tmp_path / "a.tif", *with_band(scene, ramp))).rasters[0].mask == 4
    )
