import numpy as np
import pytest
import rasterio
import shapely
from rasterio import Affine
from rasterio.enums import ColorInterp, Resampling
from rasterio.transform import from_origin
from rasterio.warp import calculate_default_transform, reproject

from roofsight_core.errors import InputError
from roofsight_geo import cells, open_files
from roofsight_geo.views import View
from tests.scenes import (
    CRS,
    NORTH,
    TRANSFORM,
    WEST,
    box,
    cut,
    layer,
    picture,
    scattered,
    write_raster,
)

PIXELS, FRAME = picture(), scattered()


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return cut(write_raster(tmp_path_factory.mktemp("plain") / "a.tif", PIXELS), FRAME)[0]


@pytest.fixture
def reads(monkeypatch):
    """Every read that reaches GDAL, as (window, shrink)."""
    made, real = [], open_files.read_pixels

    def noted(dataset, raster, window, shrink, average):
        made.append((window, shrink))
        return real(dataset, raster, window, shrink, average)

    monkeypatch.setattr(open_files, "read_pixels", noted)
    return made


def tiles(folder, size, overlap=0):
    for top in range(0, 512, size):
        for left in range(0, 512, size):
            part = PIXELS[:, top : top + size + overlap, left : left + size + overlap]
            write_raster(
                folder / f"{top}" / f"{left}.tif", part, TRANSFORM @ Affine.translation(left, top)
            )
    return folder


def test_a_chip_holds_the_footprint_with_north_up(tmp_path):
    spec = View(layers="rgb", crop="tight", size=32, grow=1)
    pixels, seen, _ = cut(
        write_raster(tmp_path / "a.tif", PIXELS), layer([box(10, 20, 8, 8)]), spec
    )
    assert np.abs(pixels[0] - np.moveaxis(PIXELS[:, 80:112, 40:72], 0, -1)).max() <= 1
    assert seen[0] == 1


def test_a_margin_leaves_the_middle_as_scoring_cuts_it(tmp_path, reference):
    wide = cut(write_raster(tmp_path / "a.tif", PIXELS), FRAME, with_margin=True)[0]
    assert np.abs(wide[:, 8:-8, 8:-8] - reference).max() <= 1


@pytest.mark.parametrize(("size", "overlap"), [(24, 0), (100, 0), (100, 20)])
def test_tiles_are_stitched_without_a_seam(tmp_path, reference, size, overlap):
    pixels, seen, _ = cut(tiles(tmp_path, size, overlap), FRAME)
    assert np.abs(pixels - reference).max() <= 1
    assert seen.min() == 1


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:32621"])
def test_footprints_may_be_in_any_crs_and_winding(tmp_path, reference, crs):
    frame = FRAME.set_geometry(FRAME.reverse().force_3d(5)).to_crs(crs)
    assert np.abs(cut(write_raster(tmp_path / "a.tif", PIXELS), frame)[0] - reference).max() <= 1


@pytest.mark.parametrize("crs", ["EPSG:4326", "+proj=utm +zone=20 +datum=WGS84 +units=us-ft"])
def test_imagery_may_be_in_any_crs(tmp_path, reference, crs):
    bounds = (WEST, NORTH - 128, WEST + 128, NORTH)
    transform, width, height = calculate_default_transform(CRS, crs, 512, 512, *bounds)
    warped = np.zeros((3, height, width), np.uint8)
    where = {"src_transform": TRANSFORM, "src_crs": CRS, "dst_transform": transform, "dst_crs": crs}
    reproject(PIXELS, warped, resampling=Resampling.cubic, **where)
    pixels = cut(write_raster(tmp_path / "a.tif", warped, transform, crs), FRAME)[0]
    assert np.abs(pixels - reference).mean() < 1


def test_south_up_and_turned_rasters(tmp_path, reference):
    south_up = TRANSFORM @ Affine(1, 0, 0, 0, -1, 512)
    turned = TRANSFORM @ Affine(0, 1, 0, 1, 0, 0)
    for pixels, transform in ((PIXELS[:, ::-1], south_up), (PIXELS.swapaxes(1, 2), turned)):
        assert (
            np.abs(
                cut(write_raster(tmp_path / "a.tif", pixels, transform), FRAME)[0] - reference
            ).max()
            <= 1
        )


def test_a_scene_across_the_antimeridian(tmp_path):
    step = 2.3e-6
    shapes = [shapely.box(x, -16.8005, x + 8e-5, -16.8004) for x in (179.9997, 179.99996, 180.0002)]
    here = layer(shapes).set_crs(4326, allow_override=True)
    path = write_raster(tmp_path / "a.tif", PIXELS, from_origin(179.9994, -16.8, step, step), 4326)
    moved = write_raster(tmp_path / "b.tif", PIXELS, from_origin(169.9994, -16.8, step, step), 4326)
    pixels, seen, _ = cut(path, here.to_crs(32760))
    assert seen.min() == 1
    assert np.abs(pixels - cut(moved, here.set_geometry(here.translate(-10)))[0]).max() <= 1


@pytest.mark.parametrize(
    ("dtype", "white"),
    [
        ("uint16", 65535),
        ("uint16", 2047),
        ("uint16", 255),
        ("int16", 10000),
        ("float32", 1),
        ("float64", 0.4),
    ],
)
def test_deep_imagery_is_scaled_by_what_it_holds(tmp_path, reference, dtype, white):
    deep = (PIXELS * (white / 255)).astype(dtype)
    assert np.abs(cut(write_raster(tmp_path / "a.tif", deep), FRAME)[0] - reference).max() <= 2


def test_a_dark_part_of_a_known_survey_is_not_stretched(tmp_path, reference):
    path = write_raster(tmp_path / "a.tif", PIXELS.astype("uint16") * 6)
    assert np.abs(cut(path, FRAME, trained={"uint16": 12 * 255})[0] - reference / 2).max() <= 2
    assert np.abs(cut(path, FRAME, white_level=12 * 255)[0] - reference / 2).max() <= 2


def test_tiles_of_one_survey_share_a_scale(tmp_path):
    dimmed = PIXELS.copy()
    dimmed[:, :, 256:] //= 2
    for left in (0, 256):
        part = dimmed[:, :, left : left + 256].astype("uint16") * 257
        write_raster(
            tmp_path / "deep" / f"{left}.tif", part, TRANSFORM @ Affine.translation(left, 0)
        )
    expected = cut(write_raster(tmp_path / "a.tif", dimmed), FRAME)[0]
    assert np.abs(cut(tmp_path / "deep", FRAME)[0] - expected).max() <= 1


@pytest.mark.parametrize("kind", ["nodata", "alpha", "mask", "nan", "lowest float"])
def test_gaps_are_honoured(tmp_path, kind):
    valid, path = np.broadcast_to(np.arange(512) >= 256, (512, 512)), tmp_path / "a.tif"
    if kind == "nodata":
        write_raster(path, PIXELS * valid, nodata=0)
    elif kind == "alpha":
        write_raster(
            path,
            np.concatenate([PIXELS, valid[None] * np.uint8(255)]),
            alpha="yes",
            photometric="rgb",
        )
    elif kind == "mask":
        with rasterio.open(write_raster(path, PIXELS), "r+") as dataset:
            dataset.write_mask(valid)
    else:
        gap = np.nan if kind == "nan" else np.finfo("float32").min
        write_raster(
            path,
            np.where(valid, PIXELS / 255, gap).astype("float32"),
            nodata=None if kind == "nan" else gap,
        )
    pixels, seen, _ = cut(path, layer([box(30, 30), box(60, 30), box(90, 30)]))
    assert seen == pytest.approx([0, 0.5, 1], abs=0.03)
    assert pixels[0].max() == 0 < pixels[2].min()


def test_one_band_at_the_nodata_value_is_no_gap(tmp_path):
    path = write_raster(
        tmp_path / "a.tif", PIXELS * np.array([1, 1, 0], np.uint8)[:, None, None], nodata=0
    )
    assert cut(path, FRAME)[1].min() == 1


def test_declared_and_stated_band_orders(tmp_path, reference):
    path = write_raster(tmp_path / "a.tif", PIXELS[::-1], photometric="minisblack")
    assert np.array_equal(cut(path, FRAME, bands=(3, 2, 1))[0], reference)
    with rasterio.open(path, "r+") as dataset:
        dataset.colorinterp = [ColorInterp.blue, ColorInterp.green, ColorInterp.red]
    assert np.array_equal(cut(path, FRAME)[0], reference)


def test_a_palette_is_looked_up(tmp_path):
    with rasterio.open(
        write_raster(tmp_path / "a.tif", np.full((1, 512, 512), 7, np.uint8)), "r+"
    ) as dataset:
        dataset.write_colormap(1, {7: (10, 120, 230, 255)})
    assert (cut(tmp_path / "a.tif", FRAME)[0] == (10, 120, 230)).all()


def test_the_last_flight_that_covers_a_building_wholly_judges_it(tmp_path):
    early = write_raster(tmp_path / "early.tif", np.full((3, 512, 512), 50, np.uint8))
    collared = np.full((3, 400, 400), 200, np.uint8) * (np.arange(400) < 200)
    late = write_raster(
        tmp_path / "late.tif", collared, from_origin(WEST, NORTH, 0.32, 0.32), nodata=0
    )
    frame = layer([box(20, 30), box(60, 30), box(90, 30)])
    pixels, _, names = cut([early, late], frame)
    assert list(names) == ["late.tif", "early.tif", "early.tif"]
    assert [np.unique(chip).tolist() for chip in pixels] == [[200], [50], [50]]
    assert set(cut([late, early], frame)[2]) == {"early.tif"}


@pytest.mark.parametrize("layout", [{"tiled": True}, {"blockysize": 1}])
def test_each_block_is_decoded_once_whatever_the_order(tmp_path, reads, monkeypatch, layout):
    monkeypatch.setattr(cells, "_CACHE_BYTES", 2048**2 * 4 * 3 // 4)
    cut(write_raster(tmp_path / "a.tif", picture(2048), **layout), scattered(1500, 512))
    assert len(set(reads)) == len(reads)
    assert 0.9 < sum(window.width * window.height for window, _ in reads) / 2048**2 <= 1


def test_fine_imagery_is_read_from_its_overviews(tmp_path, reads, reference):
    fine = PIXELS.repeat(4, axis=1).repeat(4, axis=2)
    path = write_raster(tmp_path / "a.tif", fine, TRANSFORM @ Affine.scale(0.25), tiled=True)
    large = layer([box(30, 30, 20, 20)])
    full = cut(path, large)[0]
    with rasterio.open(path, "r+") as dataset:
        dataset.build_overviews([2, 4, 8], Resampling.average)
    reads.clear()
    assert np.abs(cut(path, large)[0] - full).mean() < 1
    assert {shrink for _, shrink in reads} == {4}


def test_fine_stripes_do_not_alias(tmp_path):
    stripes = np.broadcast_to(np.arange(512, dtype=np.uint8) % 2 * 200, (3, 512, 512))
    pixels = cut(write_raster(tmp_path / "a.tif", stripes), layer([box(30, 30, 56, 56)]))[0]
    assert np.abs(pixels - 100).max() < 15


def test_unusable_and_distant_footprints_are_skipped(tmp_path):
    shapes = [
        None,
        shapely.Polygon(),
        box(9, 9).centroid,
        box(9, 9, 8, 0.01),
        box(900, 9),
        box(9, 9, 1900, 1900),
        box(9, 9),
    ]
    seen = cut(write_raster(tmp_path / "a.tif", PIXELS), layer(shapes))[1]
    assert seen == pytest.approx([0, 0, 0, 0, 0, 0, 1], abs=0.01)


def test_a_truncated_raster_is_named(tmp_path):
    path = write_raster(tmp_path / "a.tif", PIXELS, tiled=True)
    path.write_bytes(path.read_bytes()[:300_000])
    with pytest.raises(InputError, match=r"a\.tif"):
        cut(path, FRAME)


def test_the_papers_crop_is_the_grown_bounding_rectangle_padded_with_zeros(tmp_path):
    view = View(layers="rgb", crop="padded", size=48, grow=1.5)
    chip = cut(write_raster(tmp_path / "a.tif", PIXELS), layer([box(10, 20, 8, 4)]), view)[0][0]
    # True north is half a degree off the grid's here.
    assert np.abs(chip[12:36] - np.moveaxis(PIXELS[:, 76:100, 32:80], 0, -1)).max() <= 3
    assert chip[:12].max() == chip[36:].max() == 0


def test_a_seam_of_the_last_flight_does_not_fall_back_on_an_earlier_one(tmp_path, reference):
    before = write_raster(tmp_path / "before.tif", np.full((3, 512, 512), 50, np.uint8))
    pixels, _, names = cut([before, tiles(tmp_path / "after", 100)], FRAME)
    assert np.abs(pixels - reference).max() <= 1
    assert not any("before" in name for name in names)
