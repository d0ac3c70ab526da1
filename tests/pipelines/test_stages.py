import json
import re
import shutil
from pathlib import Path

import geopandas as gpd
import pytest
import rasterio

import roofsight
from roofsight_pipelines.project import open_project
from roofsight_pipelines.stages import fingerprint
from tests.commands import ROOT, commit, run, set_params


def repro(project):
    """The stages that ran, besides the one that only looks for changes."""
    return re.findall(r"Running stage '(\w+)'", run("dvc", "repro", cwd=project).stdout)[1:]


def stale(project):
    fingerprint.run(open_project(project))
    return set(json.loads(run("dvc", "status", "--json", cwd=project).stdout)) - {"fingerprint"}


def test_an_unchanged_project_reruns_and_registers_nothing(project):
    lock = (project / "dvc.lock").read_bytes()
    set_params(project, {"promotion.margin": 0.01, "machine.device": "cpu"})
    assert repro(project) == []
    assert roofsight.train(project).version == 1
    assert len(roofsight.runs(project)) == 1
    assert (project / "dvc.lock").read_bytes() == lock


def test_test_labels_choose_nothing(project):
    test = gpd.read_parquet(project / "work/test.parquet")[:4]
    roofsight.add(project, labels=test[["building", "geometry"]].assign(cover="open"))
    before = (project / "reports/metrics.json").read_text()
    assert repro(project) == ["gate", "evaluate"]
    assert (project / "reports/metrics.json").read_text() != before
    assert roofsight.train(project).version == 1


def test_rasters_are_known_by_content_not_by_place(project, island, tmp_path):
    moved = Path(shutil.copy(island.image, tmp_path / "elsewhere.tif"))
    (project / "surveys.local.yaml").write_text(json.dumps({"main": {"image": [str(moved)]}}))
    with rasterio.open(moved) as dataset:
        dataset.stats()  # As QGIS does, which leaves an .aux.xml.
    assert stale(project) == set()
    with rasterio.open(moved, "r+") as dataset:
        dataset.write(dataset.read(window=((0, 9), (0, 9))) // 2, window=((0, 9), (0, 9)))
    assert stale(project) == {"gate", "tune", "chips", "evaluate"}
    moved.unlink()
    with pytest.raises(
        roofsight.InputError, match=r"survey 'main' cannot be read(.|\n)*surveys.local.yaml"
    ):
        roofsight.train(project)


def test_settings_and_a_new_roofsight_touch_their_own_stages(project, monkeypatch):
    set_params(project, {"train.seed": 1})
    assert stale(project) == {"tune"}
    set_params(project, {"train.seed": 0, "fusion.stale": 0.1})
    assert stale(project) == {"fuse"}
    monkeypatch.setattr(fingerprint, "__version__", "99.0")
    assert stale(project) >= {"gate", "tune", "chips", "train", "fuse", "export", "evaluate"}


def test_the_checkout_is_a_project_in_which_experiments_metrics_and_plots_work(tmp_path, settings):
    checkout = tmp_path / "checkout"
    for name in run(
        "git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT
    ).stdout.splitlines():
        if (ROOT / name).is_file():
            (checkout / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(ROOT / name, checkout / name)
    run("git", "init", cwd=checkout)
    set_params(checkout, settings)
    commit(checkout)
    run("dvc", "exp", "run", "-S", "train.epochs=2", "-S", "train.learning_rate=1e-3", cwd=checkout)
    assert "shape.macro_f1" in run("dvc", "metrics", "diff", cwd=checkout).stdout
    run("dvc", "plots", "show", cwd=checkout)
    page = (checkout / "dvc_plots/index.html").read_text()
    assert "train_loss" in page and "shape: gable" in page
    (logged,) = roofsight.runs(checkout)
    assert (logged.version, logged.params["train.learning_rate"]) == (None, "0.001")


def test_surveys_get_figures_of_their_own_and_names_stay_text(start, truth, island, tmp_path):
    odd = "<b>$x^$ =1, 屋根/.."
    labels = truth.assign(cover=truth.cover.replace("open", odd))
    project = start(tmp_path / "town", {"train.epochs": 8}, labels=labels[labels["first"]])
    with rasterio.open(island.image) as source:
        profile, pixels = source.profile | {"dtype": "uint16"}, source.read().astype("uint16") * 8
    with rasterio.open(after := tmp_path / "after.tif", "w", **profile) as dataset:
        dataset.write(pixels)
    roofsight.add(project, labels=labels[::3], survey="after", image=after)
    roofsight.add(project, labels=labels[1::3], survey="drone", image=island.image, holdout=True)
    with pytest.raises(roofsight.InputError, match="--survey"):
        roofsight.add(project, labels=labels)
    assert odd in roofsight.train(project).scores["cover"].per_class

    roofs = [
        gpd.read_parquet(project / "work" / name) for name in ("footprints.parquet", "test.parquet")
    ]
    assert not set(roofs[0].building) & set(roofs[1].building)
    metrics = roofsight.runs(project)[0].metrics
    assert min(metrics[f"cover/survey/{name}/accuracy"] for name in ("main", "after")) > 0.7
    assert "drone" not in set(roofs[0].survey)
    assert metrics["cover/held-out survey drone/accuracy"] > 0.7
    card = (project / "reports/card.html").read_text("utf-8")
    assert "&lt;b&gt;" in card and "<b>" not in card
