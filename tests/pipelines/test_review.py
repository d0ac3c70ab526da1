import json
import shutil
import sqlite3
from contextlib import closing
from xml.etree.ElementTree import fromstring

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from safetensors.numpy import load_file

import roofsight
from roofsight_geo.footprints import measure_footprints
from roofsight_geo.grid import block_names
from roofsight_metrics.sampling import at_random, diverse
from tests.commands import cli, program, set_params

HOSTILE = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def inventory(bundle, island):
    return roofsight.score(bundle, footprints=island.footprints, image=island.image)


def test_the_queue_is_doubtful_unlabelled_and_off_the_test_side(
    project, inventory, truth, tmp_path
):
    old = inventory.assign(cover="roofed")
    queue = roofsight.review(old, project=project, count=20, out=tmp_path / "queue.gpkg")
    assert len(queue) == 20 and queue.building.is_unique and not truth["first"][queue.index].any()
    assert queue.cover_conf.mean() < inventory.cover_conf[~truth["first"]].quantile(0.25)
    ledger = json.loads((project / "split.json").read_text())
    blocks = block_names(measure_footprints(queue.geometry).centre, ledger["block_m"])
    assert "test" not in map(ledger["blocks"].get, blocks)

    # Neither the model's answer nor an old column is a label until a person gives one.
    with pytest.raises(roofsight.GateError, match="no labels"):
        roofsight.add(project, labels=tmp_path / "queue.gpkg")
    with closing(sqlite3.connect(tmp_path / "queue.gpkg")) as database:
        form = fromstring(database.execute("SELECT styleQML FROM layer_styles").fetchone()[0])
    offered = form.findall(".//field[@name='cover']/editWidget[@type='ValueMap']//Option[@value]")
    assert [each.get("name") for each in offered[1:]] == ["open", "roofed", "tarpaulin"]
    assert [f.get("name") for f in form.findall("editable/field[@editable='1']")] == ["cover"]


def test_flipped_labels_come_first_among_the_suspects(project, inventory, truth, tmp_path):
    wrong = truth[truth["first"] & (truth.cover == "roofed")][::25].assign(cover="tarpaulin")
    roofsight.add(project, labels=wrong)
    queue = roofsight.review(inventory, project=project, count=5, out=tmp_path / "queue.gpkg")
    listed = gpd.read_file(queue.attrs["suspects"])
    assert len(listed) > 400 and listed.cover.isna().all()
    first = listed[: 2 * len(wrong)].set_index("building").reindex(wrong.building.astype(str))
    assert (first.review_likelier == "roofed").mean() > 0.9


def test_day_one_from_footprints_through_the_page_to_a_batch(island, truth, settings, tmp_path):
    project, footprints = tmp_path / "new", truth[["building", "geometry"]].copy()
    footprints["building"] = footprints.index + 2**60
    classes = ["roofed", "tarpaulin", HOSTILE]
    start = {"footprints": footprints, "image": island.image, "id_column": "building"}
    roofsight.init(project, classes={"cover": classes}, set=settings, **start)
    with pytest.raises(roofsight.InputError, match="roofsight review"):
        roofsight.train(project)
    said = cli("review", "--project", project, "--count", 30, "--out", tmp_path / "first.gpkg")
    queue = gpd.read_file(tmp_path / "first.gpkg")
    covers = truth.cover[queue.building - 2**60].to_list()
    assert "first.html" in said.stdout and set(covers) == set(truth.cover)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium|google-chrome"))
        page, asked = browser.new_page(), []
        page.on("request", lambda request: asked.append(request.url[:5]))
        page.on("dialog", lambda dialog: asked.append(dialog.type) or dialog.accept())
        page.goto((tmp_path / "first.html").as_uri())
        expect(page.locator("#choices button").nth(2)).to_contain_text(HOSTILE)
        assert page.evaluate("picture.decode().then(() => picture.naturalWidth)") == 320
        for key in ["1", "2", "ArrowLeft", "3", "0", "ArrowRight", "2", "1", "ArrowLeft", "Delete"]:
            page.keyboard.press(key)
        page.reload()  # The answers outlast it.
        expect(page.locator("#progress")).to_contain_text("4 of 30 done")
        with page.expect_download() as download:
            page.keyboard.press("s")
        download.value.save_as(saved := tmp_path / download.value.suggested_filename)
    assert set(asked) <= {"file:", "data:", "blob:", "beforeunload"}
    labels = gpd.read_file(saved)
    assert list(labels.cover[:6].fillna("")) == ["roofed", HOSTILE, "", "", "tarpaulin", ""]
    assert list(labels.review_note[:4].fillna("")) == ["", "", "can't tell", ""]
    assert list(labels.building.astype(int)) == list(queue.building)
    assert sum(roofsight.add(project, labels=saved).sides.values()) == 3
    again = roofsight.review(project=project, count=900, suspects=False)
    assert len(again) > 800 and not queue.building[[0, 1, 2, 4]].isin(again.building).any()


def test_a_random_sample_by_zone_corrects_the_totals(trained, inventory, truth):
    zoned = inventory.assign(side=np.where(inventory.index % 5, "large", "small"))
    sample = roofsight.review(zoned, project=trained, count=60, random=True, zone_column="side")
    unseen = zoned[~zoned.roof_seen].side.value_counts()
    assert len(sample) == 60 and not sample.roof_seen.any()
    weights = (1 / sample.review_chance).groupby(sample.review_zone).sum()
    assert weights.to_dict() == pytest.approx(unseen.to_dict())
    table = roofsight.totals(zoned, truth=sample.assign(cover=truth.cover))
    assert "corrected" in set(table.basis)


def test_each_building_is_drawn_as_often_as_its_chance_says():
    zone, drawn, chances = np.repeat([0, 1, 2], [1, 9, 90]), np.zeros(100), np.zeros(100)
    for seed in range(2000):
        rows, chances[rows] = (result := at_random(zone, 20, seed))[0], result[1]
        drawn[rows] += 1
    assert drawn.sum() == 20 * 2000 and np.abs(drawn / 2000 - chances).max() < 0.04


def test_a_crowd_of_like_roofs_does_not_fill_the_queue():
    kinds = np.repeat(np.arange(5), [96, 1, 1, 1, 1])
    features = np.eye(5)[kinds] + np.random.default_rng(0).normal(0, 0.01, (100, 5))
    assert sorted(kinds[diverse(features, np.where(kinds, 0.5, 0.9), 5, 0)]) == [0, 1, 2, 3, 4]


def test_an_inventory_of_other_imagery_is_not_shown_on_the_projects(trained, inventory):
    with pytest.raises(roofsight.InputError, match="--image for a new one"):
        roofsight.review(inventory.assign(roof_source="after.tif"), project=trained, count=5)
    with pytest.raises(roofsight.InputError, match="--image for a new one"):  # Of the same name.
        roofsight.review(
            inventory.set_geometry(inventory.translate(9, 0)), project=trained, count=5
        )


def test_a_new_survey_is_trained_from_the_champion(project, island, truth, tmp_path):
    image = shutil.copy(island.image, tmp_path / "after.tif")
    roofsight.add(project, survey="after", image=image, footprints=island.footprints)
    queue = roofsight.review(project=project, count=40)
    roofsight.add(project, labels=queue.assign(cover=truth.cover))
    assert "survey: after" in (project / "surveys.yaml").read_text()
    champion = load_file(project / "work/networks/0.safetensors")
    set_params(project, {"train.epochs": 1, "train.learning_rate": 1e-5})
    trained = roofsight.train(project, from_champion=True)
    assert trained.scores["cover"].macro_f1.value > 0.8
    moved = (
        load_file(project / "work/networks/0.safetensors")["head.weight"] - champion["head.weight"]
    )
    assert 0 < np.abs(moved).max() < 0.01
    assert pd.Series(roofsight.runs(project)[-1].params)["train.start"].startswith("start/1-")
