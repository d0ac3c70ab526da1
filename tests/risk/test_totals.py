import csv
import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

import roofsight
from benchmarks.coverage import SETTINGS, simulate
from roofsight import InputError
from roofsight_geo.layer_files import write_layer
from tests.commands import cli
from tests.risk.towns import inventory, judged, survey
from tests.scenes import box, layer, village

CLASSES = ["metal", "tarpaulin"]


@pytest.fixture(scope="module")
def town():
    """A tenth of the roofs are tarpaulin, and the model misses half of those."""
    frame = village(4000, across=40)
    number = np.arange(4000)
    real = np.where(number % 10 == 3, "tarpaulin", "metal")
    said = np.where(number % 20 == 3, "tarpaulin", "metal")
    return judged(frame, said, 0.95, CLASSES), real


@pytest.fixture(scope="module")
def wards():
    return layer([box(0, 0, 700, 375), box(0, 375, 700, 1200)], name=["north", "south"])


def drawn(town, sizes=(200, 200)):
    """As `review --random` draws: 200 of the north's 1,000 and 200 of the south's 3,000."""
    frame, real = town
    random = np.random.default_rng(1)
    parts = [
        frame.assign(material=real, review_draw="random", review_zone=name)
        .iloc[random.choice(rows, size, replace=False)]
        .assign(review_chance=size / len(rows))
        for name, rows, size in zip(
            ("north", "south"), np.split(np.arange(4000), [1000]), sizes, strict=True
        )
    ]
    return pd.concat(parts, ignore_index=True)


def row(table, name="tarpaulin", zone="(all)"):
    return table.set_index(["zone", "class"]).loc[zone, name]


@pytest.mark.parametrize("name", ["usual", "equal draws by zone", "weak, biased model"])
def test_intervals_cover_the_truth_and_beat_the_sample_alone(name):
    result = simulate(SETTINGS[name], runs=500, measures=("counts", "sample alone"))
    assert 0.93 <= result["counts"] <= 0.97
    assert 0.93 <= result["sample alone"] <= 0.97
    assert result["width ratio"] < 0.9


def test_without_a_sample_the_counts_say_that_they_are_uncorrected(wards):
    frame = inventory(["concrete"] * 3 + ["incomplete", None], across=1, spacing=100)
    table = roofsight.totals(frame, zones=wards)
    concrete = row(table, "concrete")
    assert (concrete["count"], concrete.share, concrete.basis) == (3, 0.75, "uncorrected")
    assert concrete.area_m2 == pytest.approx(3 * 48, abs=1)
    assert row(table, "(not judged)", "south")["count"] == 1
    assert table.count_low.isna().all()
    assert "uncorrected" in table.attrs["notes"][0]


def test_area_is_on_the_ground_and_along_the_slope_where_measured():
    frame = survey(["tile", "metal"], roof_area_m2=[60, None]).to_crs(3857)
    assert list(roofsight.totals(frame).area_m2) == [48, 60]


def test_a_sample_corrects_a_miscounted_class_by_zone(town, wards):
    table = roofsight.totals(town[0], zones=wards, truth=drawn(town))
    for zone, real in (("(all)", 400), ("north", 100), ("south", 300)):
        found = row(table, zone=zone)
        assert found.uncorrected == real / 2 < found.count_low < real < found.count_high
        assert found.area_m2_low < real * 48 < found.area_m2_high
    assert table.groupby("zone")["count"].sum().round().to_dict() == {
        "(all)": 4000,
        "north": 1000,
        "south": 3000,
    }


def test_unequal_chances_are_weighed(town):
    north = np.where(np.arange(4000) < 1000, "tarpaulin", "metal")
    sample = drawn((town[0], north))
    assert row(roofsight.totals(town[0], truth=sample))["count"] == pytest.approx(1000, abs=30)
    assert row(roofsight.totals(sample))["count"] == 1000


def test_a_sample_alone_gives_a_wider_estimate(town):
    sample = drawn(town)
    helped = row(roofsight.totals(town[0], truth=sample))
    for table in (roofsight.totals(town[0][["geometry"]], truth=sample), roofsight.totals(sample)):
        alone = row(table)
        assert alone.basis == "sample"
        assert alone.count_low < 400 < alone.count_high
        assert alone.count_high - alone.count_low > helped.count_high - helped.count_low


def test_checking_every_building_leaves_no_doubt(town):
    frame, real = town
    found = row(roofsight.totals(frame, truth=frame.assign(material=real), assume_random=True))
    assert (found.count_low, found["count"], found.count_high) == (400, 400, 400)


def test_only_random_unseen_rows_correct(town):
    frame, sample = town[0], drawn(town)
    mine = sample[["material", "geometry"]]
    for truth in (mine, sample.assign(review_draw="queue")):
        with pytest.raises(InputError, match="not drawn at random"):
            roofsight.totals(frame, truth=truth)
    assert row(roofsight.totals(frame, truth=mine, assume_random=True)).checked == 400
    with pytest.raises(InputError, match="learned from"):
        roofsight.totals(frame.assign(roof_seen=True), truth=mine, assume_random=True)
    with pytest.raises(InputError, match="no labels"):
        roofsight.totals(frame, truth=sample.assign(material=None))

    picked = frame[~frame.geometry.isin(sample.geometry)][:50]
    padded = pd.concat([sample, picked.assign(material="tarpaulin", review_draw="queue")])
    table = roofsight.totals(frame, truth=padded)
    pd.testing.assert_frame_equal(table, roofsight.totals(frame, truth=sample))
    assert "50 rows not drawn at random" in table.attrs["notes"][0]


def test_ground_that_trained_the_model_widens_the_interval_and_is_not_corrected(town):
    frame, sample = town[0], drawn(town)
    seen = frame.assign(roof_seen=np.arange(4000) >= 1000)
    found = row(roofsight.totals(seen, truth=sample[sample.review_zone == "north"]))
    assert found["count"] == pytest.approx(100 + 150, abs=30)
    assert found.count_low < 250 < 400 < found.count_high


def test_errors_on_ground_that_trained_the_model_may_run_the_other_way(town):
    frame, real = town[0].assign(roof_seen=np.arange(4000) >= 1000), town[1]
    truth = frame[:1000][["geometry"]].assign(material=real[:1000])
    found = row(roofsight.totals(frame, truth=truth, assume_random=True))
    assert found["count"] == pytest.approx(100 + 150)
    assert 100 <= found.count_low < 150 and found.count_high > 400


def test_checking_all_the_unseen_ground_leaves_doubt_about_the_rest(town):
    frame = town[0].assign(roof_seen=np.arange(4000) >= 200)
    truth = frame[:200].assign(material=frame.material_pred)
    found = row(roofsight.totals(frame, truth=truth, assume_random=True))
    assert found.count_low < found["count"] - 20 < found["count"] + 20 < found.count_high


def test_nothing_is_extrapolated_to_what_was_not_seen_or_labelled(town, wards):
    frame, sample = town[0], drawn(town)
    unflown = judged(village(500, start=(0, 5000)), [None] * 500, classes=CLASSES)
    table = roofsight.totals(pd.concat([frame, unflown]), truth=sample)
    assert row(table, "(not judged)")["count"] == 500
    assert row(table)["count"] == row(roofsight.totals(frame, truth=sample))["count"]

    half = sample.assign(material=sample.material.where(sample.review_zone == "north"))
    for truth in (half, half.dropna(subset="material")):
        table = roofsight.totals(frame, zones=wards, truth=truth)
        bases = [row(table, zone=zone).basis for zone in ("(all)", "north", "south")]
        assert bases == ["uncorrected", "corrected", "uncorrected"]


@pytest.mark.parametrize("suffix", [".geojson", ".csv"])
def test_a_sample_as_people_save_it(town, tmp_path, suffix):
    sample = drawn(town)
    typed = sample.assign(material=" " + sample.material.str.title()).to_crs(4326)
    table = roofsight.totals(town[0], truth=write_layer(typed, tmp_path / f"sample{suffix}"))
    pd.testing.assert_frame_equal(table, roofsight.totals(town[0], truth=sample))


def test_the_command_and_its_files(town, wards, tmp_path):
    town[0].to_file(tmp_path / "roofs.gpkg")
    drawn(town).to_file(tmp_path / "sample.gpkg")
    wards = wards.assign(name=["=1+1", "south"])
    wards.to_file(tmp_path / "wards.gpkg")
    options = ("--zones", "wards.gpkg", "--truth", "sample.gpkg", "--out", "totals.csv")
    assert "corrected, from 400" in cli("totals", "roofs.gpkg", *options, cwd=tmp_path).stdout
    with (tmp_path / "totals.csv").open(encoding="utf-8-sig") as file:
        assert {line["zone"] for line in csv.DictReader(file)} == {"(all)", "'=1+1", "south"}
    for name in ("a.json", "a.gpkg"):
        roofsight.totals(town[0], zones=wards, out=tmp_path / name)
    assert json.loads((tmp_path / "a.json").read_text())["totals"][0]["count"] == 3800
    assert gpd.read_file(tmp_path / "a.gpkg").geometry.iloc[-1].equals(wards.geometry[1])
    with pytest.raises(InputError, match="an input"):
        roofsight.totals(tmp_path / "roofs.gpkg", out=tmp_path / "roofs.gpkg", overwrite=True)
