import json

import geopandas as gpd

import roofsight
from roofsight.cli import app
from tests.commands import cli, run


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
