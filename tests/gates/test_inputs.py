import numpy as np
import pytest
import shapely
from rasterio import Affine

import roofsight
from tests.scenes import CRS, TRANSFORM, box, layer, picture, village, write_raster

GOOD = village(12, across=4)


@pytest.fixture
def check(tmp_path):
    def run(frame=GOOD, pixels=None, options=None, **profile):
        image = write_raster(tmp_path / "a.tif", picture() if pixels is None else pixels, **profile)
        out = tmp_path / "sheet.png"
        return roofsight.check(
            footprints=frame, image=image, out=out, overwrite=True, **options or {}
        )

    return run


def said(checked, outcome):
    return " ".join(finding.message for finding in checked.findings if finding.outcome == outcome)


def test_good_input_passes_and_gets_a_sheet(check):
    checked = check()
    assert {finding.outcome for finding in checked.findings} == {"passed"}
    assert checked.sheet.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"frame": GOOD.set_geometry(GOOD.translate(5000))}, "does not overlap"),
        ({"frame": GOOD[:0]}, "is empty"),
        ({"frame": GOOD.set_crs(None, allow_override=True)}, "--assume-crs"),
        ({"frame": GOOD.set_geometry(GOOD.centroid)}, "not points"),
        ({"frame": layer([None])}, "no usable geometry"),
        ({"crs": None}, "--assume-crs"),
        ({"pixels": picture()[:1]}, "wrong bands"),
        ({"pixels": np.concatenate([picture()] * 2), "photometric": "minisblack"}, "--bands"),
        ({"transform": TRANSFORM @ Affine.scale(12)}, "too coarse, at 3 m"),
    ],
)
def test_refusals(check, fault, words):
    checked = check(**fault)
    assert not checked.passed
    assert words in said(checked, "refused")


def test_a_missing_crs_can_be_given(check):
    assert check(
        GOOD.set_crs(None, allow_override=True), options={"assume_crs": CRS}, crs=None
    ).passed


def test_single_bad_buildings_are_only_reported(check):
    corners = shapely.get_coordinates(box(50, 50))
    checked = check(
        layer([box(9, 9), box(9.1, 9), None, shapely.Polygon(corners[[0, 2, 1, 3]]), box(900, 9)])
    )
    assert checked.passed
    for words in ("earlier row (row 2)", "judged (row 3)", "mended (row 4)", "imagery (row 5)"):
        assert words in said(checked, "warning")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({}, ""),
        ({"roof_status": "fine"}, "unknown roof_status"),
        ({"kind_p_a": 0.9}, "do not fit"),
        ({"kind_conf": np.nan}, "do not fit"),
        ({"kind_pred": None}, "missing"),
        ({"roof_status": "no_data", "kind_pred": None}, "no building could be judged"),
    ],
)
def test_the_gate_on_inventories(change, words):
    columns = {
        "kind_pred": "a",
        "kind_conf": 0.7,
        "kind_p_a": 0.7,
        "kind_p_b": 0.3,
        "roof_status": "ok",
    }
    checked = roofsight.check(inventory=GOOD.assign(**columns | change))
    assert checked.passed == (not words)
    assert words in said(checked, "refused")
