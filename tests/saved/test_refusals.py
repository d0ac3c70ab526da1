import json
import socket
import zipfile

import pytest
import rasterio

import roofsight
from roofsight_geo.layers import read_layer
from roofsight_geo.mosaic import open_mosaic
from tests.scenes import CRS, TRANSFORM, picture, write_raster


@pytest.mark.parametrize(
    ("name", "profile"),
    [
        ("a.tif", {"tiled": True, "compress": "deflate"}),
        ("a.tif", {"driver": "COG"}),
        ("a.jpg", {"driver": "JPEG"}),
        ("a.png", {"driver": "PNG"}),
        ("a.jp2", {"driver": "JP2OpenJPEG"}),
        ("a.img", {"driver": "ENVI"}),
    ],
)
def test_a_raster_that_lacks_its_end_is_refused_on_opening(tmp_path, name, profile):
    path = write_raster(tmp_path / name, picture(), **profile)
    open_mosaic(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * 0.97)])
    with pytest.raises(roofsight.InputError, match="truncated"):
        open_mosaic(path)


def test_a_failed_job_leaves_the_earlier_inventory(same, scene, tmp_path):
    job = {"out": tmp_path / "out" / "roofs.gpkg", "overwrite": True}
    same(**job)
    before, content = (
        job["out"].read_bytes(),
        write_raster(tmp_path / "short.tif", *scene).read_bytes(),
    )
    (tmp_path / "short.tif").write_bytes(content[:-100])
    with pytest.raises(roofsight.GateError, match=r"truncated.*short\.tif"):
        same(image=tmp_path / "short.tif", **job)
    assert [path.read_bytes() for path in job["out"].parent.iterdir()] == [before]


@pytest.mark.parametrize(
    ("side", "layout", "words"),
    [(100_000, {"blockysize": 50_000}, "each block"), (2_000_000, {"blockysize": 64}, "strip")],
)
def test_a_raster_that_no_machine_could_read_is_refused(tmp_path, side, layout, words):
    empty = {"dtype": "uint16", "compress": "deflate", "sparse_ok": True, "bigtiff": True, **layout}
    rasterio.open(tmp_path / "a.tif", "w", "GTiff", side, side, 3, CRS, TRANSFORM, **empty).close()
    with pytest.raises(roofsight.InputError, match=f"{words}.*the limit is"):
        open_mosaic(tmp_path / "a.tif")


def test_files_past_their_limits_are_refused_unread(tmp_path, project):
    with (tmp_path / "a.geojson").open("wb") as stream:
        stream.truncate(21 * 10**9)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.shp", b"")
        archive.infolist()[0].file_size = 10**12
    for name in ("a.geojson", "a.zip"):
        with pytest.raises(roofsight.InputError, match="the limit is"):
            read_layer(tmp_path / name)
    (project / "params.yaml").write_text("#" * 6 * 10**6)
    with pytest.raises(roofsight.InputError, match="the limit is"):
        roofsight.train(project)


def test_a_local_file_makes_gdal_connect_nowhere(tmp_path, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GDAL_HTTP_TIMEOUT", "1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a"
        point = {"type": "Feature", "properties": {}, "geometry": None}
        link = {"type": "link", "properties": {"href": url, "type": "proj4"}}
        document = {"type": "FeatureCollection", "crs": link, "features": [point]}
        (tmp_path / "a.geojson").write_text(json.dumps(document))
        assert len(read_layer(tmp_path / "a.geojson").frame) == 1

        source = f"<SimpleSource><SourceFilename>/vsicurl/{url}.tif</SourceFilename></SimpleSource>"
        (tmp_path / "a.tif").write_text(
            '<VRTDataset rasterXSize="9" rasterYSize="9">'
            f'<VRTRasterBand dataType="Byte" band="1">{source}</VRTRasterBand></VRTDataset>'
        )
        with pytest.raises(roofsight.InputError, match="points to a server"):
            open_mosaic(tmp_path / "a.tif")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_csv_never_takes_the_prj_of_a_picture(same, tmp_path):
    (tmp_path / "town.pgw").touch()
    with pytest.raises(roofsight.InputError, match=r"share its \.prj"):
        same(out=tmp_path / "town.csv")


def test_no_file_of_several_is_replaced_when_another_fails(plain, project, tmp_path):
    def contents():
        return {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}

    job = {"hazard": "wind", "assume_material": "metal", "out": tmp_path / "out" / "wind.gpkg"}
    roofsight.risk(plain, **job, intensity=30)
    (tmp_path / "out" / "wind-zones.gpkg").write_bytes(b"spoilt" * 99)
    (tmp_path / "out" / "queue.gpkg").write_bytes(job["out"].read_bytes())
    (tmp_path / "out" / "queue-suspects.gpkg").write_bytes(b"spoilt" * 99)
    before = contents()
    with pytest.raises(roofsight.InputError, match="wind-zones"):
        roofsight.risk(plain, **job, intensity=60, overwrite=True)
    queue = {"project": project, "count": 5, "out": tmp_path / "out" / "queue.gpkg"}
    with pytest.raises(roofsight.InputError, match="queue-suspects"):
        roofsight.review(plain, **queue, overwrite=True)
    assert contents() == before


def test_a_batch_that_dvc_cannot_take_leaves_the_project_as_it_was(project, truth):
    (project / ".dvc" / "config").write_text("[not closed")
    before = (project / "surveys.yaml").read_text(), sorted(project.glob("annotations/*"))
    with pytest.raises(roofsight.InputError, match="DVC stopped"):
        roofsight.add(project, labels=truth)
    assert ((project / "surveys.yaml").read_text(), sorted(project.glob("annotations/*"))) == before
