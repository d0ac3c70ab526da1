import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import rasterio.shutil

import roofsight
from roofsight_geo import access
from tests.scenes import spoil_block


@pytest.fixture
def server(island, tmp_path, monkeypatch):
    """The URL of a cloud-optimised GeoTIFF, in the folder that steers its server."""
    (folder := tmp_path / "served").mkdir()
    options = {"driver": "COG", "compress": "deflate", "blocksize": 128, "overviews": "none"}
    rasterio.shutil.copy(island.image, folder / "island.tif", **options)
    monkeypatch.setattr(access, "_PAUSES_S", (0, 0))
    monkeypatch.setitem(access._BY_URL, "GDAL_HTTP_RETRY_DELAY", "0.01")
    command = [sys.executable, Path(__file__).with_name("range_server.py"), folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield (
            f"http://127.0.0.1:{process.stdout.readline().strip()}/island.tif?token=secret",
            folder,
        )
        process.kill()


def answers(frame):
    return pd.DataFrame(frame[["cover_pred", "cover_conf", "roof_status"]])


def test_a_few_buildings_are_read_by_range_through_a_flaky_server(bundle, inventory, server):
    (url, folder), some = server, inventory[["geometry"]][:20]
    (folder / "fault").write_text("flaky")
    result = roofsight.score(bundle, footprints=some, image=url)
    pd.testing.assert_frame_equal(answers(result), answers(inventory[:20]))
    assert set(result.roof_source) == {"island.tif"}
    spans = {tuple(map(int, s)) for s in re.findall(r"(\d+)-(\d+)", (folder / "log").read_text())}
    assert 0 < sum(end - start for start, end in spans) < os.path.getsize(folder / "island.tif") / 2


@pytest.mark.parametrize("fault", ["down", "cut"])
def test_a_network_failure_commits_nothing_and_the_job_carries_on(
    bundle, island, inventory, server, tmp_path, monkeypatch, capsys, fault
):
    from roofsight_serving.shards import Shards

    (url, folder), commit = server, Shards.commit
    job = {"footprints": island.footprints, "image": url, "out": tmp_path / "roofs.gpkg"}

    def fail_from_now(*arguments):
        (folder / "fault").write_text(fault)
        commit(*arguments)

    with monkeypatch.context() as patch, pytest.raises(roofsight.InputError) as stopped:
        patch.setattr(Shards, "commit", fail_from_now)
        roofsight.score(bundle, shard_size=30, **job)
    assert "Cannot reach" in str(stopped.value) and "secret" not in str(stopped.value)
    (folder / "fault").unlink()
    result = roofsight.score(bundle, shard_size=30, **job)
    pd.testing.assert_frame_equal(answers(result), answers(inventory))
    assert "Resuming" in capsys.readouterr().err


def test_a_corrupt_block_on_a_server_is_told_from_a_failure(bundle, inventory, server):
    url, folder = server
    lost = inventory.within(spoil_block(folder / "island.tif", inventory))
    result = roofsight.score(bundle, footprints=inventory[["geometry"]], image=url)
    assert lost.any() and set(result.roof_status[lost]) == {"no_data"}
