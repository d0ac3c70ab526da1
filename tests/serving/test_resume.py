import errno
import os
import shutil
import subprocess
import sys
import time

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio

import roofsight
from roofsight_serving.shards import Shards, workplace_for


@pytest.fixture
def job(bundle, island, tmp_path):
    image = shutil.copy(island.image, tmp_path)
    options = {"footprints": island.footprints, "image": image, "out": tmp_path / "roofs.parquet"}
    return {"model": bundle, "shard_size": 100, "device": "cpu", **options}


def stop_after(count, job, monkeypatch, error=KeyboardInterrupt):
    real = Shards.commit

    def commit(self, number, arrays):
        if number == count:
            raise error
        real(self, number, arrays)

    with monkeypatch.context() as patch, pytest.raises((KeyboardInterrupt, OSError)):
        patch.setattr(Shards, "commit", commit)
        roofsight.score(**job)
    assert not job["out"].exists()


@pytest.mark.parametrize("seed", range(5))
def test_no_answer_depends_on_its_shard_or_its_company(bundle, island, inventory, seed):
    random = np.random.default_rng(seed)
    size, count = int(random.integers(1, 3 ** (2 * seed) + 1)), random.integers(1, 200)
    some = inventory[["building", "geometry"]].sample(count, random_state=random)
    again = roofsight.score(
        bundle, footprints=some, image=island.image, device="cpu", shard_size=size
    )
    pd.testing.assert_frame_equal(again, inventory.loc[some.index], check_exact=True)


def test_a_killed_job_carries_on_to_the_same_result(job, inventory, tmp_path, capsys):
    job["shard_size"] = 2
    options = [f"--{key.replace('_', '-')}={value}" for key, value in job.items()]
    process = subprocess.Popen(
        [sys.executable, "-m", "roofsight", "score", job["model"], *options[1:]]
    )
    while len(list(tmp_path.glob(".*/*/*.npz"))) < 20:
        assert process.poll() is None
        time.sleep(0.005)
    process.kill()
    process.wait()
    assert not job["out"].exists()
    next(tmp_path.glob(".*/*/3.npz")).write_bytes(b"PK")  # As a power cut leaves one.
    roofsight.score(**job)
    assert "Resuming" in capsys.readouterr().err
    pd.testing.assert_frame_equal(gpd.read_parquet(job["out"]), inventory, check_exact=True)
    assert sorted(os.listdir(tmp_path)) == ["image.tif", "roofs.parquet"]


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError(errno.ENOSPC, "No space left")])
def test_ctrl_c_and_a_full_disk_lose_no_finished_shard(job, inventory, monkeypatch, capsys, error):
    stop_after(4, job, monkeypatch, error)
    pd.testing.assert_frame_equal(roofsight.score(**job), inventory, check_exact=True)
    assert "Resuming: 400 of 900" in capsys.readouterr().err


@pytest.mark.parametrize("change", ["pixels", "footprints", "model", "shift", "precision"])
def test_changed_inputs_never_reuse_a_shard(job, challenged, monkeypatch, capsys, change):
    stop_after(4, job, monkeypatch)
    if change == "pixels":  # With the time put back, as some copying programs leave it.
        before = os.stat(job["image"])
        with rasterio.open(job["image"], "r+") as dataset:
            dataset.write(dataset.read(1, window=((0, 8), (0, 8))) // 2, 1, ((0, 8), (0, 8)))
        os.utime(job["image"], ns=(before.st_atime_ns, before.st_mtime_ns))
    else:
        frame = gpd.read_file(job["footprints"])
        frame.loc[5, "geometry"] = frame.geometry[5].buffer(0.1)
        others = {"footprints": frame, "model": challenged / "bundle", "shift": "0.1,0"}
        job[change] = others.get(change, "float32")
    capsys.readouterr()
    roofsight.score(**job)
    errors = capsys.readouterr().err
    assert "starts afresh" in errors and "Resuming" not in errors


def test_two_jobs_do_not_share_an_output(job):
    with workplace_for(job["out"]), pytest.raises(roofsight.InputError, match="Another job"):
        roofsight.score(**job)


@pytest.mark.parametrize("form", ["boxed.parquet", "plain.parquet", "plain.gpkg"])
def test_only_covered_leaves_out_the_rest_of_the_country(job, inventory, tmp_path, form):
    here = inventory[["building", "geometry"]]
    country = pd.concat([here.set_geometry(here.translate(x, 0)) for x in (-9e4, 0, 1500)])
    path = tmp_path / form
    if path.suffix == ".gpkg":
        country.to_file(path, index=False)
    else:
        boxed = form.startswith("boxed")
        country.to_parquet(path, index=False, write_covering_bbox=boxed, row_group_size=300)
    result = roofsight.score(**job | {"footprints": path, "only_covered": True})
    pd.testing.assert_frame_equal(result.reset_index(drop=True), inventory, check_exact=True)
