import os
import shutil
import sys
import threading
import time
from contextlib import closing

import boto3
import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import requests
from ruamel.yaml import YAML

import roofsight
from roofsight_registry import lock
from roofsight_registry.store import open_store
from tests.commands import ROOT, cli, commit, run, runs, set_params
from tests.team.relay import failing_at
from tests.team.services import team_services

pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="The services start from shell scripts"),
    pytest.mark.xdist_group("team"),
]


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    with team_services(tmp_path_factory.mktemp("services")) as services:
        yield services


def workflow_step(workflow, name, checkout, code=0, **env):
    """Run a step's own shell line, with what GitHub would put in its environment."""
    (job, *_) = YAML(typ="safe").load(checkout / ".github/workflows" / workflow)["jobs"].values()
    line = next(step["run"] for step in job["steps"] if step.get("name") == name)
    (temporary := checkout.with_name(checkout.name + "-temp")).mkdir(exist_ok=True)
    done = run("bash", "-e", "-c", line, cwd=checkout, code=code, RUNNER_TEMP=str(temporary), **env)
    report = temporary / "report.md"
    return done, report.read_text() if report.exists() else None


def test_requests_without_credentials_are_refused(team, project):
    assert (
        requests.get(
            f"{team.mlflow}/api/2.0/mlflow/registered-models/search", timeout=60
        ).status_code
        == 401
    )
    assert requests.get(f"{team.storage}/dvc", timeout=60).status_code == 403
    assert (
        "MLFLOW_TRACKING_PASSWORD"
        in cli("runs", project, code=2, MLFLOW_TRACKING_URI=team.mlflow).stderr
    )


def test_from_a_laptop_through_ci_to_production(team, start, truth, island, tmp_path):
    origin, original = tmp_path / "origin.git", shutil.copy(island.image, tmp_path / "flight.tif")
    laptop = start(tmp_path / "laptop", {"name": "town"}, image=original, track_rasters=True)
    os.remove(original)
    run("dvc", "remote", "add", "--default", "team", "s3://dvc/island", cwd=laptop)
    run("dvc", "remote", "modify", "team", "endpointurl", team.storage, cwd=laptop)
    job = {"footprints": str(island.footprints), "image": ["rasters/main"]}
    set_params(laptop, {"scoring.jobs": {"all": job}, "scoring.out": "s3://inventories/island"})
    cli("train", laptop, **team.env)
    run("git", "init", "--bare", "--initial-branch=main", origin)

    def push(branch):
        commit(laptop)
        run("git", "push", origin, f"HEAD:refs/heads/{branch}", cwd=laptop)

    def clone(name, branch="main"):
        run("git", "clone", "--branch", branch, origin, tmp_path / name)
        return tmp_path / name

    def scored(project):
        out = tmp_path / f"{project.name}.parquet"
        inputs = ("--footprints", island.footprints, "--image", project / "rasters")
        cli("score", project, *inputs, "--out", out, **team.env)
        return gpd.read_parquet(out)

    # A fresh clone pulls, reruns nothing and scores the same.
    run("dvc", "push", cwd=laptop, **team.env)
    push("main")
    run("dvc", "pull", cwd=(colleague := clone("colleague")), **team.env)
    assert cli("train", colleague, **team.env).stderr == ""
    pd.testing.assert_frame_equal(scored(colleague), scored(laptop), check_exact=True)
    assert not (colleague / "mlflow.db").exists()

    # A pull request with a good batch is reported on, and nothing is registered.
    roofsight.add(laptop, labels=truth[~truth["first"]])
    run("dvc", "push", "annotations/0002-labels.gpkg.dvc", cwd=laptop, **team.env)
    push("good")
    _, report = workflow_step("retrain.yml", "Retrain", clone("request", "good"), **team.env)
    assert "would pass the gate" in report and "on the base branch" in report
    assert [each["version"] for each in runs(laptop, **team.env)] == [1, None]

    # On main, that very bundle is fetched, registered and promoted.
    push("main")
    done, report = workflow_step(
        "retrain.yml", "Retrain", clone("merged"), ON_MAIN="yes", **team.env
    )
    assert "Training" not in done.stderr
    assert "Version 2 of town is @champion" in report
    _, second = runs(laptop, **team.env)
    assert second["commit"] == run("git", "rev-parse", "HEAD", cwd=laptop).stdout.strip()

    done, _ = workflow_step("score.yml", "Score", clone("scheduled"), **team.env)
    key = done.stdout.strip().removeprefix("Wrote s3://inventories/").removesuffix(".")
    assert key.startswith(f"island/{time.strftime('%Y-', time.gmtime())}")
    keys = {name.lower(): value for name, value in team.env.items() if name.startswith("AWS_")}
    client = boto3.client("s3", endpoint_url=team.storage, **keys)
    (tmp_path / "all.gpkg").write_bytes(
        client.get_object(Bucket="inventories", Key=key)["Body"].read()
    )
    client.close()
    assert set(gpd.read_file(tmp_path / "all.gpkg").roof_model) == {f"town@{second['bundle'][:12]}"}

    # A bad batch that reaches main fails the workflow, and the champion stays.
    roofsight.add(
        laptop, labels=truth.assign(cover=np.random.default_rng(0).permutation(truth.cover))
    )
    set_params(laptop, {"train.epochs": 2})
    run("dvc", "push", "annotations/0003-labels.gpkg.dvc", cwd=laptop, **team.env)
    push("main")
    _, report = workflow_step(
        "retrain.yml", "Retrain", clone("spoilt"), 3, ON_MAIN="yes", **team.env
    )
    assert "The champion stays version 2" in report

    # The slim environment scores by name through the server.
    uv, slim = os.environ.get("UV") or shutil.which("uv"), tmp_path / "slim"
    run(
        "sh",
        "infra/install-scoring.sh",
        cwd=ROOT,
        UV=uv,
        UV_PROJECT_ENVIRONMENT=str(slim),
        UV_PYTHON=sys.executable,
        UV_COMPILE_BYTECODE="0",
    )
    assert not [name for name in ("torch", "dvc") if list(slim.glob(f"lib/*/site-packages/{name}"))]
    inputs = (
        "--footprints",
        island.footprints,
        "--image",
        island.image,
        "--out",
        tmp_path / "slim.gpkg",
    )
    run(
        slim / "bin/roofsight",
        "score",
        "models:/town@champion",
        *inputs,
        cwd=tmp_path,
        **team.env,
    )
    assert np.allclose(
        *(gpd.read_file(tmp_path / name).cover_conf for name in ("slim.gpkg", "all.gpkg"))
    )
    shutil.rmtree(slim)


def test_a_server_that_drops_away_leaves_no_half_version(team, project, island):
    impatient = team.env | {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
    for marker, delivered, versions in (
        (b"/model/graphs/", False, [None]),
        (b"model-versions/create", True, [1]),  # It also leaves the registry's lock held.
    ):
        with failing_at(team.mlflow, marker, delivered) as address:
            done = cli("train", project, code=2, **impatient | {"MLFLOW_TRACKING_URI": address})
        assert "run the command again" in done.stderr
        assert [each["version"] for each in runs(project, **team.env)] == versions
    assert "Version 1 of island is @champion" in cli("train", project, **team.env).stdout
    cli("export", project, "--out", project.parent / "bundle", **team.env)


def test_imagery_is_scored_straight_from_s3(team, bundle, island, tmp_path):
    keys = {name.lower(): value for name, value in team.env.items() if name.startswith("AWS_")}
    with closing(boto3.client("s3", endpoint_url=team.storage, **keys)) as client:
        client.upload_file(str(island.image), "inventories", "flights/island.tif")
    job = ["--footprints", island.footprints, "--out", tmp_path / "roofs.gpkg", "--device", "cpu"]
    image = "s3://inventories/flights/island.tif"
    done = cli("score", bundle, "--image", image, *job, AWS_ENDPOINT_URL=team.storage, **team.env)
    assert "cannot be resumed" not in done.stderr
    local = roofsight.score(bundle, footprints=island.footprints, image=island.image, device="cpu")
    assert list(gpd.read_file(tmp_path / "roofs.gpkg").cover_conf) == list(local.cover_conf)


def test_the_servers_lock_admits_one_at_a_time(team, tmp_path, monkeypatch):
    for name, value in team.env.items():
        monkeypatch.setenv(name, value)
    inside, most = [], []

    def visit():
        with open_store(tmp_path, None) as store, lock.exclusive(store, "crowded"):
            inside.append(1)
            time.sleep(0.3)
            most.append(len(inside))
            inside.pop()

    threads = [threading.Thread(target=visit) for _ in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert most == [1] * 4
