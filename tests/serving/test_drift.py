import numpy as np
import pytest
import rasterio
from rasterio.features import geometry_mask

import roofsight
from roofsight_serving.bundle import open_bundle
from tests.commands import cli
from tests.scenes import picture, write_raster


@pytest.fixture
def altered(island, tmp_path):
    def write(change):
        with rasterio.open(island.image) as dataset:
            pixels = np.asarray(change(dataset.read(), dataset)).clip(1, 255).astype(np.uint8)
            return write_raster(tmp_path / "altered.tif", pixels, dataset.transform, dataset.crs)

    return write


def foreign(pixels, dataset):
    return np.tile(picture(256), (1, 12, 12))[:, : dataset.height, : dataset.width]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda pixels, _: pixels[::-1], "swapped.*--bands 3,2,1"),
        (lambda pixels, _: pixels[[1, 2, 0]], "swapped.*--bands 3,1,2"),
        (lambda pixels, _: np.full_like(pixels, 128), "blank"),
        (lambda pixels, _: pixels[[1, 1, 1]], "no colour"),
        (foreign, "unlike any.*more blurred"),
    ],
)
def test_a_job_that_is_plainly_outside_the_training_data_stops(
    bundle, island, altered, change, words
):
    with pytest.raises(roofsight.GateError, match=words + ".*--accept-drift"):
        roofsight.score(bundle, footprints=island.footprints, image=altered(change))


def test_accepted_drift_marks_every_row_and_check_agrees(bundle, island, altered, tmp_path):
    job = {"footprints": island.footprints, "image": altered(lambda pixels, _: pixels[::-1])}
    assert not roofsight.check(bundle, **job, out=tmp_path / "sheet.png").passed
    options = [*(f"--{key}={value}" for key, value in job.items()), "--out", tmp_path / "a.gpkg"]
    cli("score", bundle, *options, code=3)
    assert "900 unfamiliar" in cli("score", bundle, *options, "--accept-drift").stdout
    assert roofsight.score(bundle, **job, bands="3,2,1").roof_status.eq("ok").mean() > 0.8


@pytest.mark.parametrize("gains", [(0.9, 0.9, 0.9), (1.1, 1.1, 1.1), (1.03, 1, 0.97)])
def test_ordinary_variation_passes(bundle, island, altered, gains):
    image = altered(lambda pixels, _: pixels * np.reshape(gains, (3, 1, 1)))
    result = roofsight.score(bundle, footprints=island.footprints, image=image)
    assert result.roof_status.eq("unfamiliar").mean() < 0.15


def test_roofs_under_a_cloud_are_unfamiliar_and_the_rest_are_not(bundle, inventory, altered):
    cloud = inventory.geometry[450].buffer(70)

    def overcast(pixels, dataset):
        return np.where(geometry_mask([cloud], dataset.shape, dataset.transform), pixels, 245)

    result = roofsight.score(bundle, footprints=inventory[["geometry"]], image=altered(overcast))
    under, clear = inventory.within(cloud.buffer(-3)), ~inventory.intersects(cloud)
    assert under.sum() > 10 and set(result.roof_status[under]) == {"unfamiliar"}
    assert result.cover_pred[under].notna().all()
    assert result.roof_status[clear].eq("unfamiliar").mean() < 0.05


def test_rows_under_the_threshold_are_uncertain(bundle, inventory, truth):
    promise = open_bundle(bundle).manifest.targets[0].promise
    known = inventory[inventory.roof_status != "unfamiliar"]
    assert known.roof_status.eq("uncertain").equals(known.cover_conf < promise.threshold)
    ok = inventory[(inventory.roof_status == "ok") & ~inventory.roof_seen]
    assert (ok.cover_pred == truth.cover[ok.index]).mean() >= promise.accuracy - 0.02
