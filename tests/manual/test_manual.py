import os
import re
import shutil
from functools import partial

import geopandas as gpd
import pytest
from typer.main import get_command

import roofsight
from roofsight.cli import app
from tests.commands import ROOT, SCRIPTS, cli, run
from tests.manual.examples import PAGES, blocks, commands, follow

RUN_APART = ("README", "tutorial", "api")
WITH_EXAMPLES = [
    page for page in PAGES if page not in RUN_APART and {"sh", "python"} & dict(blocks(page)).keys()
]


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_a_pages_examples_run_and_connect_to_nothing(
    page, desk, small, tmp_path, offline, monkeypatch
):
    monkeypatch.chdir(shutil.copytree(desk, tmp_path / "desk"))
    follow(page, small)
    assert offline.read_text() == ""


@pytest.mark.filterwarnings("ignore:::mlflow")
def test_the_python_examples(desk, small, tmp_path, offline, monkeypatch, capsys):
    import mlflow

    monkeypatch.chdir(shutil.copytree(desk, tmp_path / "desk", ignore=lambda *_: ["town"]))
    monkeypatch.setattr(roofsight, "init", partial(roofsight.init, set=small), raising=False)
    try:
        follow("api", small)
    finally:
        mlflow.set_tracking_uri(None)
    assert float(capsys.readouterr().out.split()[0]) > 0.6
    assert offline.read_text() == ""


def test_the_tripwire_sees_python_and_gdal(offline):
    look_up = "with contextlib.suppress(OSError): socket.getaddrinfo('127.0.0.1', 9)"
    run("python", "-c", f"import contextlib, socket\n{look_up}")
    with pytest.raises(roofsight.InputError, match="Cannot reach"):
        roofsight.check(image="http://127.0.0.1:9/a.tif")
    assert {line.split()[0] for line in offline.read_text().splitlines()} == {
        "socket.getaddrinfo",
        "proxy",
    }


def test_the_tutorial_on_real_imagery_from_an_installed_sdist(
    real_data, settings, tmp_path, monkeypatch
):
    if not (uv := os.environ.get("UV") or shutil.which("uv")):
        pytest.skip("uv is not installed; `make test` brings it")
    site, python = tmp_path / "site", shutil.which("python", path=SCRIPTS)
    run(uv, "build", "--out-dir", tmp_path, ROOT)  # The wheel is built from the sdist.
    run(uv, "pip", "install", "-p", python, "--no-deps", "--target", site, *tmp_path.glob("*.whl"))
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.chdir(tmp_path)
    assert str(site) in run("python", "-c", "import roofsight; print(roofsight.__file__)").stdout

    shutil.copytree(real_data / "banepa", "banepa")
    follow("tutorial", settings | {"train.epochs": 10}, cli)
    mapped = gpd.read_file("banepa/buildings_as_mapped.geojson")
    names = {"concerte": "concrete", "tin": "metal", "clay_tiles": None}
    (result,) = roofsight.evaluate("roofs.gpkg", truth=mapped, relabel=names).values()
    assert result.unseen.macro_f1.value > 0.65
    inventory = gpd.read_file("roofs.gpkg")
    assert list(inventory.geometry) == list(mapped.geometry)
    assert set(inventory.roof_status) == {"ok", "uncertain", "unfamiliar", "partial", "no_data"}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere_and_commands_for_other_machines_parse(page):
    for block in (block for language, block in blocks(page) if language == "bash"):
        for (name, *arguments), _ in commands(block):
            assert get_command(app).commands[name].make_context(name, arguments).params
    for file, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text("utf-8")
    ):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.is_file()
        heads = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", head.lower()).replace(" ", "-") for head in heads]
