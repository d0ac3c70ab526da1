"""Data and projects that many tests share. Each is made once, whatever the number of workers."""

import os
import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
from filelock import FileLock

import roofsight
from roofsight_core.machine import collect_seldom
from roofsight_demo.files import island_files, write_island
from tests.commands import commit

TINY = "test_resnet.r160_in1k"
# A network small enough to learn from noise in seconds, so that most tests need no download.
SETTINGS = {
    "chips.size": 32,
    "train.backbone": TINY,
    "train.epochs": 20,
    "train.learning_rate": 0.004,
    "train.shift_m": 0.5,
    "train.precision": "float32",
    "export.precisions": [],
}


def untrained_weights(folder, *backbones):
    import timm
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(0)
    for name in backbones:
        save_file(timm.create_model(name).state_dict(), folder / f"{name}.safetensors")


def pytest_configure(config):
    collect_seldom()
    for name in ("MLFLOW_TRACKING_URI", "ROOFSIGHT_WEIGHTS", "GITHUB_ACTOR"):
        os.environ.pop(name, None)
    if hasattr(config, "workerinput"):  # Workers that each spin on every core crawl.
        os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def make(name, fill):
        folder = base / "shared" / name
        with FileLock(base / f"{name}.lock"):
            if not (base / f"{name}.done").exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(parents=True)
                fill(folder)
                (base / f"{name}.done").touch()
        return folder

    return make


@pytest.fixture(scope="session")
def real_data():
    if "ROOFSIGHT_DATA" not in os.environ:
        pytest.skip("ROOFSIGHT_DATA is not set; see docs/datasets.md")
    return Path(os.environ["ROOFSIGHT_DATA"])


@pytest.fixture(scope="session")
def island(once):
    return island_files(once("island", lambda folder: write_island(folder, 900, 0.6, seed=1)))


@pytest.fixture(scope="session")
def truth(island):
    """The island's buildings, with ``cover``: three classes that the tiny network can learn."""
    frame = gpd.read_file(island.truth)
    covers = {"blue_tarpaulin": "tarpaulin", "incomplete": "open"}
    frame["cover"] = frame.material.map(covers).fillna("roofed")
    frame["first"] = np.random.default_rng(0).random(len(frame)) < 0.5
    return frame


@pytest.fixture(scope="session")
def settings(once):
    return SETTINGS | {
        "machine.weights": str(once("weights", lambda folder: untrained_weights(folder, TINY)))
    }


@pytest.fixture(scope="session")
def start(island, truth, settings):
    """Make a project from the first half of the island's labels."""

    def make(folder, more=None, **options):
        defaults = {"labels": truth[truth["first"]], "image": island.image, "target": "cover"}
        chosen = {"name": "island", **settings, **(more or {})}
        roofsight.init(folder, set=chosen, id_column="building", **defaults | options)
        return folder

    return make


@pytest.fixture(scope="session")
def trained(once, start):
    """A project with a champion. Tests that change it take ``project``, which is a copy."""
    int8 = {"export.precisions": ["int8", "float16"]}
    folder = once("trained", lambda folder: roofsight.train(start(folder / "île du nord", int8)))
    return folder / "île du nord"


@pytest.fixture
def project(trained, tmp_path):
    return Path(shutil.copytree(trained, tmp_path / "my project"))


@pytest.fixture(scope="session")
def bundle(once, trained):
    return once("bundle", lambda folder: roofsight.export(trained, folder))


@pytest.fixture(scope="session")
def challenged(once, trained, truth):
    """The trained project after a good batch: version 1 is champion and version 2 challenger."""

    def fill(folder):
        shutil.copytree(trained, folder / "project")
        roofsight.add(folder / "project", labels=truth[~truth["first"]])
        commit(folder / "project")
        roofsight.train(folder / "project")

    return once("challenged", fill) / "project"


@pytest.fixture
def contested(challenged, tmp_path):
    return Path(shutil.copytree(challenged, tmp_path / "my project"))
