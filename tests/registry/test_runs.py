import os
import re
import shutil
import subprocess
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

import roofsight
from tests.commands import SCRIPTS, cli, program, run, runs


def test_a_run_leads_back_to_its_commit_params_and_data(challenged):
    first, second = runs(challenged)
    assert second["commit"] == run("git", "rev-parse", "HEAD", cwd=challenged).stdout.strip()
    assert not second["uncommitted_changes"]
    assert first["data"] != second["data"]
    assert second["params"]["train.epochs"] == "20"
    for figure in ("cover/macro_f1", "cover/class/open/recall"):
        assert (
            second["metrics"][f"{figure}_low"]
            < second["metrics"][figure]
            <= second["metrics"][f"{figure}_high"]
        )
    files = {path.name for path in (challenged / "mlartifacts" / second["id"]).rglob("*")}
    assert files >= {
        "card.html",
        "confusion.png",
        "mistakes.png",
        "params.yaml",
        "0002-labels.gpkg.dvc",
    }
    table = cli("runs", challenged).stdout
    assert "1 @champion" in table and "2 @challenger" in table and "train.epochs" not in table


def test_a_version_loads_as_a_pyfunc(trained, island):
    script = (
        "import sys, mlflow, numpy; model = mlflow.pyfunc.load_model('models:/island@champion');"
        "job = {'footprints': sys.argv[1], 'image': sys.argv[2]};"
        "print(model.predict(job).cover_conf.sum().round(2));"
        "print(model.predict(numpy.zeros((2, 32, 32, 3), 'uint8')).shape)"
    )
    uri = f"sqlite:///{(trained / 'mlflow.db').as_posix()}"
    total, shape = run(
        "python",
        "-c",
        script,
        island.footprints,
        island.image,
        MLFLOW_TRACKING_URI=uri,
        cwd=trained,
    ).stdout.splitlines()
    ours = roofsight.score(trained, footprints=island.footprints, image=island.image)
    assert float(total) == pytest.approx(ours.cover_conf.sum(), abs=0.02)
    assert shape == "(2, 5)"


def test_a_copy_keeps_its_models_and_never_writes_into_the_original(contested, island, tmp_path):
    def state(folder):
        return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}

    known = runs(contested)
    copy, before = shutil.copytree(contested, tmp_path / "copy"), state(contested)
    cli("promote", copy)
    cli("train", copy)
    assert state(contested) == before
    shutil.rmtree(contested, ignore_errors=True)
    moved = copy.rename(tmp_path / "renamed 100%")
    assert [each["id"] for each in runs(moved)] == [each["id"] for each in known]
    cli("rollback", moved)
    cli(
        "score",
        "models:/island/2",
        "--footprints",
        island.footprints,
        "--image",
        island.image,
        "--out",
        "a.gpkg",
        cwd=moved,
    )


def test_the_pages_in_a_browser(contested):
    chromium = program("chromium|google-chrome")
    command = [shutil.which("roofsight", path=SCRIPTS), "ui", contested, "--no-browser"]
    names, hosts = [each.name for each in roofsight.runs(contested)], set()
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as playwright,
    ):
        try:
            address = re.search(r"http://\S+", server.stdout.readline())[0]
            page = playwright.chromium.launch(executable_path=chromium).new_page(
                viewport={"width": 1600, "height": 900}
            )
            page.set_default_timeout(90_000)
            page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
            page.goto(address)
            page.get_by_text(names[1]).first.click()
            page.get_by_text("cover/macro_f1", exact=True).first.wait_for()
            page.get_by_text("Artifacts", exact=True).first.click()
            page.get_by_text("card.html").first.click()
            expect(page.frame_locator("iframe").first.locator("h1")).to_contain_text(
                "Model card: island@", timeout=90_000
            )
        finally:
            server.terminate()
    assert hosts - {None} == {"127.0.0.1"}
    assert os.name == "nt" or server.returncode == 0
