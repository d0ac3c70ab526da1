import subprocess
import sys

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import roofsight
from roofsight_serving.devices import claim_gpu
from roofsight_serving.shards import Shards

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def test_a_cluster_that_loses_a_worker_gives_the_same_rows(
    bundle, island, inventory, tmp_path, monkeypatch
):
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):
        address, commit, committed = cluster.scheduler_address, Shards.commit, []
        command = [sys.executable, "-m", "dask", "worker", address, *LOOPBACK, "--no-nanny"]
        workers = [subprocess.Popen([*command, "--nthreads=1"], cwd=tmp_path) for _ in range(2)]

        def lose_one(self, number, arrays):
            commit(self, number, arrays)
            committed.append(number)
            if len(committed) == 10:
                assert all(
                    client.run(lambda dask_worker: dask_worker.state.executed_count).values()
                )
                workers[0].kill()

        try:
            client.wait_for_workers(2, timeout=120)
            monkeypatch.setattr(Shards, "commit", lose_one)
            job = {"footprints": island.footprints, "image": island.image, "device": "cpu"}
            result = roofsight.score(
                bundle, **job, out=tmp_path / "roofs.gpkg", scheduler=address, shard_size=20
            )
            assert len(client.nthreads()) == 1
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert sorted(committed) == list(range(45))
    pd.testing.assert_frame_equal(result, inventory, check_exact=True)


def test_a_wrong_address_is_one_message(bundle, island):
    with pytest.raises(roofsight.InputError, match="Cannot reach a Dask scheduler"):
        roofsight.score(bundle, footprints=island.footprints, image=island.image, scheduler="x://y")


def test_each_worker_on_a_machine_claims_its_own_gpu(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert [claim_gpu.__wrapped__(3) for _ in range(3)] == [0, 1, 2]
