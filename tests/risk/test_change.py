import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

import roofsight
from roofsight import GateError, InputError, change
from roofsight_demo.files import write_island
from roofsight_risk.transitions import transition_table
from tests.commands import cli
from tests.risk.towns import inventory, judged
from tests.scenes import box, layer, village

METAL, TARPAULIN, ROOFLESS = "healthy_metal", "blue_tarpaulin", "incomplete"


def test_each_transition_and_its_probability(tmp_path):
    steps = {
        (METAL, TARPAULIN): "intact to tarpaulin",
        (METAL, ROOFLESS): "intact to roofless",
        (TARPAULIN, ROOFLESS): "tarpaulin to roofless",
        (ROOFLESS, TARPAULIN): "roofless to tarpaulin",
        (TARPAULIN, METAL): "tarpaulin to intact",
        (METAL, "concrete"): "altered",
        (METAL, METAL): "unchanged",
        (METAL, None): "unknown",
    }
    before, after = (inventory(names, 0.92) for names in zip(*steps, strict=True))
    result = change(before, after)
    assert list(result.transition) == list(steps.values())
    assert list(result.change[:5]) == ["damaged"] * 3 + ["patched", "repaired"]
    assert result.change_chance[0] == pytest.approx(0.96 * 0.94 + 0.02 * 0.02)
    assert transition_table(result).loc[METAL].to_dict() == {
        TARPAULIN: 1,
        "concrete": 1,
        METAL: 1,
        ROOFLESS: 1,
    }
    before.to_file(tmp_path / "a.gpkg")
    after.to_file(tmp_path / "b.gpkg")
    done = cli("change", "a.gpkg", "b.gpkg", "--out", "c.gpkg", cwd=tmp_path)
    assert "intact to roofless" in done.stdout
    counts = roofsight.totals(tmp_path / "c.gpkg", target="change").set_index("class")["count"]
    assert (counts["damaged"], counts["(not judged)"]) == (3, 1)


def test_a_flip_between_unsure_answers_is_not_damage():
    before, after = (inventory([name] * 3, [0.45, 0.9, 0.9]) for name in (METAL, ROOFLESS))
    before.loc[1, "roof_status"] = after.loc[1, "roof_status"] = "uncertain"
    after.loc[2, "roof_status"] = "unfamiliar"
    assert list(change(before, after).change) == ["uncertain", "uncertain", "unknown"]


def test_a_change_of_model_is_refused_unless_told():
    before, after = inventory([METAL]), inventory([ROOFLESS]).assign(roof_model="town@other")
    with pytest.raises(GateError, match="--accept-model-change"):
        change(before, after)
    assert change(before, after, accept_model_change=True).change[0] == "damaged"


def test_ground_that_was_not_seen_is_unknown_not_gone():
    town = inventory([METAL] * 200).assign(building=range(200))
    cloud, unflown = [63, 64, 65, 73, 74, 75, 83, 84, 85], range(150, 200)
    before, after = town.drop([27]), town.drop([22, *cloud, *unflown])
    found = change(before, after).set_index("building").change
    assert (found[22], found[27]) == ("gone", "new")
    assert set(found[[*cloud, *unflown]]) == {"unknown"}
    assert (found == "unchanged").sum() == 200 - 2 - 9 - 50
    found = change(before, after, after_area=layer([box(0, 0, 200, 225)])).set_index("building")
    assert (set(found.change[cloud]), set(found.change[unflown])) == ({"gone"}, {"unknown"})


def test_buildings_are_matched_by_overlap_or_by_id():
    before = inventory([METAL, TARPAULIN] * 10).assign(building=range(20))
    after = before.sample(frac=1, random_state=0)
    nudged = after.set_geometry(after.translate(1, 0.5)).to_crs(4326)
    assert set(change(before, nudged).change) == {"unchanged"}
    far = after.set_geometry(after.translate(5000)).assign(building=after.building.astype(str))
    assert set(change(before, far, id_column="building").change) == {"unchanged"}
    with pytest.raises(InputError, match="no building in common"):
        change(before, far)
    with pytest.raises(InputError, match="more than once"):
        change(before, after.assign(building=1), id_column="building")


def test_inventories_with_no_classes_and_a_building_split_in_two():
    before = village(50)
    halves = layer([box(35, 35, 4, 6), box(39, 35, 4, 6)])
    result = change(before, pd.concat([before.drop([22, 26]), halves]))
    assert result.change.value_counts().to_dict() == {"unchanged": 48, "unknown": 3, "gone": 1}


def test_footprints_that_a_segmenter_confirmed_or_found_empty():
    steps = {
        ("confirmed", "missing"): "gone",
        ("missing", "confirmed"): "new",
        ("missing", "missing"): "unknown",
        ("confirmed", None): "unknown",
        ("confirmed", "confirmed"): "unchanged",
    }
    before, after = (
        village(
            5,
            roof_match=found,
            roof_status=np.where(np.array(found) == "confirmed", "ok", "no_data"),
        )
        for found in zip(*steps, strict=True)
    )
    assert list(change(before, after).change) == list(steps.values())
    assert list(roofsight.totals(after)["count"]) == [2, 3]
    assert len(roofsight.exposure(after)) == 3


def test_a_building_that_is_gone_keeps_its_id_and_is_no_asset():
    town = inventory([METAL] * 50).assign(roof_id=range(50))
    result = change(town, town.drop([22]))
    assert list(result.roof_id[result.change == "gone"]) == [22]
    assert len(roofsight.exposure(result)) == 49


def test_a_checked_sample_corrects_the_damage_count_but_a_copy_does_not():
    damaged = np.arange(1000) % 5 == 0
    missed = np.where(damaged & (np.arange(1000) % 2 == 0), ROOFLESS, METAL)
    result = change(inventory([METAL] * 1000), inventory(missed))
    sample = result.assign(review_draw="random", review_chance=0.3)
    sample = sample.assign(change_checked=np.where(damaged, "damaged", "unchanged"))
    sample = sample.sample(300, random_state=0)
    found = roofsight.totals(result, truth=sample, target="change").iloc[0]
    assert found.uncorrected == 100 < found.count_low < 200 < found.count_high
    for target in ("change", "transition"):
        with pytest.raises(InputError, match="no labels"):
            roofsight.totals(result, truth=sample.drop(columns="change_checked"), target=target)


def test_the_islands_storm_is_recovered_from_its_truth(tmp_path):
    before, after = (
        gpd.read_file(write_island(tmp_path / str(storm), 60, storm=storm).truth)
        for storm in (False, True)
    )
    hit = before.material != after.material
    result = change(*(judged(each[["geometry"]], each.material, 0.9) for each in (before, after)))
    assert hit.sum() > 10
    assert list(result.change == "damaged") == list(hit)
    ranked = roofsight.risk(before, hazard="wind", observed=result).attrs["validation"]
    assert ranked["buildings"] == (before.material != ROOFLESS).sum()
    assert ranked["by_score"][0]["damaged"] == 0 < ranked["by_score"][-1]["damaged"]
