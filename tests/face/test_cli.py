import json
import os
import shutil

import geopandas as gpd
import pytest

import roofsight
from roofsight.cli import app
from tests.commands import ROOT, SCRIPTS, cli, run


def test_help_loads_no_heavy_library():
    script = (
        "import sys, roofsight.cli; print(sorted({'numpy', 'pydantic', 'rich'} & set(sys.modules)))"
    )
    assert run("python", "-c", script).stdout.strip() == "[]"
    assert "score" in cli("--help").stdout


def test_each_command_is_a_function():
    for command in app.registered_commands:
        assert command.hidden or callable(getattr(roofsight, command.callback.__name__))


def test_mistakes_get_one_message_and_their_exit_code(bundle, island, truth, tmp_path):
    truth.set_geometry(truth.translate(9000)).to_file(far := tmp_path / "far.gpkg")
    score = ("score", bundle, "--image", island.image, "--out")
    for arguments, code, words in (
        (("train", tmp_path), 2, "not a Roofsight project"),
        ((*score, tmp_path / "a.gpkg", "--footprints", "none.gpkg"), 2, "none.gpkg does not exist"),
        ((*score, tmp_path / "a.xlsx", "--footprints", far), 2, "no known format"),
        ((*score, tmp_path / "a.gpkg", "--footprints", far), 3, "does not overlap"),
    ):
        done = cli(*arguments, code=code)
        assert words in done.stderr
        assert (done.stdout, len(done.stderr.splitlines())) == ("", 1)
    assert list(tmp_path.iterdir()) == [far]


def test_the_demo_learns_with_pretrained_weights_from_a_folder(tmp_path):
    cli("weights", "--out", "weights", cwd=tmp_path)
    offline = {
        "ROOFSIGHT_WEIGHTS": "weights",
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_CACHE": str(tmp_path / "none"),
    }
    done = cli("demo", "--buildings", "300", cwd=tmp_path, **offline)
    assert "SYNTHETIC" in done.stdout
    folder = tmp_path / "roofsight-demo"
    page = (folder / "synthetic-map.html").read_text("utf-8")
    assert all(words in page for words in ("SYNTHETIC", "roofs damaged", "Accuracy: material"))
    before, after = (
        gpd.read_file(folder / f"synthetic-island{when}/truth.gpkg") for when in ("", "-after")
    )
    hit = before.material != after.material
    verdict = gpd.read_file(folder / "synthetic-change.gpkg").change
    assert (verdict[hit] == "damaged").mean() > 0.7  # So small a model is unsure of the rest.
    assert (verdict[hit] == "unchanged").mean() < 0.1
    assert hit[verdict == "damaged"].mean() > 0.9
    report = cli(
        "evaluate",
        folder / "synthetic-roofs.gpkg",
        "--truth",
        folder / "synthetic-island/truth.gpkg",
        "--json",
    )
    for target in json.loads(report.stdout).values():
        assert target["unseen"]["macro_f1"]["value"] > 0.75


def test_the_main_job_on_real_imagery_from_an_installed_sdist(real_data, settings, tmp_path):
    uv, site, banepa = (
        os.environ.get("UV") or shutil.which("uv"),
        tmp_path / "site",
        real_data / "banepa",
    )
    if not uv:
        pytest.skip("uv is not installed; `make test` brings it")
    run(uv, "build", "--out-dir", tmp_path, ROOT)  # The wheel is built from the sdist.
    run(
        uv,
        "pip",
        "install",
        "--python",
        shutil.which("python", path=SCRIPTS),
        "--no-deps",
        "--target",
        site,
        *tmp_path.glob("*.whl"),
    )
    installed = {"cwd": tmp_path, "PYTHONPATH": str(site)}
    assert (
        str(site)
        in run("python", "-c", "import roofsight; print(roofsight.__file__)", **installed).stdout
    )

    image, labels = ("--image", banepa / "tiles"), banepa / "materials.gpkg"
    quick = [f"--set={key}={value}" for key, value in (settings | {"train.epochs": 10}).items()]
    cli("init", "town", *image, "--labels", labels, "--target", "material", *quick, **installed)
    cli("train", "town", **installed)
    footprints = banepa / "buildings_as_mapped.geojson"
    cli("score", "town", *image, "--footprints", footprints, "--out", "roofs.gpkg", **installed)
    report = cli(
        "evaluate", "roofs.gpkg", "--truth", labels, "--target", "material", "--json", **installed
    )
    assert json.loads(report.stdout)["material"]["unseen"]["macro_f1"]["value"] > 0.65
    inventory = gpd.read_file(tmp_path / "roofs.gpkg")
    assert list(inventory.geometry) == list(gpd.read_file(footprints).geometry)
    assert set(inventory.roof_status) == {"ok", "uncertain", "unfamiliar", "partial", "no_data"}
