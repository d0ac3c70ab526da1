import json
import shutil

import geopandas as gpd
import numpy as np
import onnx
import pandas as pd
import pytest
import rasterio
import shapely

import roofsight
from roofsight_core.digests import file_digest
from roofsight_serving.bundle import open_bundle, write_manifest
from roofsight_serving.devices import gpu_count
from tests.commands import ROOT, run


def test_the_inventory_is_right_on_ground_that_the_model_never_saw(inventory, truth):
    classes = ["open", "roofed", "tarpaulin"]
    ours = ["cover_pred", "cover_conf", *(f"cover_p_{name}" for name in classes)]
    ours += ["roof_status", "roof_source", "roof_seen", "roof_model"]
    assert list(inventory.columns) == ["building", "geometry", *ours]
    assert list(inventory.building) == list(truth.building)
    assert set(inventory.roof_source) == {"image.tif"}
    assert roofsight.evaluate(inventory, truth=truth)["cover"].unseen.macro_f1.value > 0.85


def test_seen_marks_the_blocks_that_were_learned_from(inventory, trained):
    seen = inventory.set_index("building").roof_seen
    assert seen[gpd.read_parquet(trained / "work/footprints.parquet").building].all()
    assert not seen[gpd.read_parquet(trained / "work/test.parquet").building].any()


def test_an_answer_does_not_depend_on_order_batch_or_crs(bundle, island, inventory):
    some = inventory[["geometry"]].sample(37, random_state=0).to_crs(4326)
    again = roofsight.score(bundle, footprints=some, image=island.image, device="cpu")
    assert list(again.geometry) == list(some.geometry)
    assert np.allclose(again.cover_conf, inventory.cover_conf[some.index], atol=0.01)
    assert list(some.columns) == ["geometry"]


def test_shift_moves_footprints_back_onto_their_roofs(bundle, island, inventory):
    off = inventory[["geometry"]].set_geometry(inventory.translate(-7, 5))
    back = roofsight.score(bundle, footprints=off, image=island.image, shift="7,-5")
    assert (back.cover_pred == inventory.cover_pred).mean() > 0.99
    assert list(back.geometry) == list(off.geometry)


def test_every_bad_building_gets_its_status(bundle, island, truth):
    with rasterio.open(island.image) as dataset:
        west, south = dataset.bounds[:2]
    edge = [shapely.box(west - x, south + 50, west - x + 10, south + 58) for x in (5, 9, 500)]
    shapes = [
        truth.geometry[0],
        *edge,
        None,
        shapely.Point(west, south),
        shapely.box(0, 0, 1e30, 1e30),
    ]
    frame = gpd.GeoDataFrame(geometry=shapes, crs=truth.crs)
    result = roofsight.score(bundle, footprints=frame, image=island.image)
    assert list(result.roof_status) == [
        "ok",
        "partial",
        "no_data",
        "no_data",
        *["bad_geometry"] * 3,
    ]
    for column in ("cover_pred", "cover_conf", "roof_source"):
        assert list(result[column].notna()) == [True, True, *[False] * 5]


@pytest.mark.parametrize("suffix", [".gpkg", ".parquet", ".geojson", ".fgb", ".csv"])
def test_every_format_evaluates_alike(bundle, island, inventory, truth, tmp_path, suffix):
    out = tmp_path / f"roofs{suffix}"
    roofsight.score(bundle, footprints=island.footprints, image=island.image, out=out, device="cpu")
    assert roofsight.evaluate(out, truth=truth) == roofsight.evaluate(inventory, truth=truth)
    assert roofsight.check(inventory=out).passed


def test_an_output_never_replaces_an_input(bundle, island, tmp_path):
    footprints = shutil.copy(island.footprints, tmp_path)
    with pytest.raises(roofsight.InputError, match="an input"):
        roofsight.score(
            bundle, footprints=footprints, image=island.image, out=footprints, overwrite=True
        )
    (tmp_path / "thesis.txt").touch()
    with pytest.raises(roofsight.InputError, match="other than a bundle"):
        roofsight.export(bundle, tmp_path, overwrite=True)


def test_cuda_is_used_or_refused(bundle, island, inventory):
    inputs = {"footprints": island.footprints, "image": island.image, "device": "cuda"}
    if gpu_count():
        pd.testing.assert_series_equal(
            roofsight.score(bundle, **inputs).cover_conf, inventory.cover_conf, atol=1e-3
        )
    else:
        with pytest.raises(roofsight.InputError, match="no CUDA GPU"):
            roofsight.score(bundle, **inputs)


def test_a_bundle_is_plain_data_without_local_paths(bundle, trained):
    files = sorted(path for path in bundle.rglob("*") if path.is_file())
    assert {path.suffix for path in files} == {".onnx", ".json"}
    for trace in (ROOT.as_posix(), trained.parent.name + "/", "site-packages"):
        assert not any(trace.encode() in path.read_bytes() for path in files)


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        ("graph", "checksum"),
        ("classes", "checksum"),
        ("newer", "Upgrade"),
        ("figures", "checksum"),
        ("outside", "points outside"),
        ("link", "points outside"),
        ("external", "external data"),
        ("answers", "self-test"),
    ],
)
def test_an_unsound_bundle_is_refused(bundle, island, tmp_path, harm, words):
    copy = shutil.copytree(bundle, tmp_path / "copy")
    path, manifest = copy / "manifest.json", open_bundle(copy).manifest
    text = path.read_text("utf-8")
    if harm == "graph":
        graph = next(copy.glob("graphs/*"))
        graph.write_bytes(graph.read_bytes()[:-1])
    elif harm == "answers":
        del manifest.precisions["int8"]  # It has answers of its own.
        write_manifest(
            manifest.model_copy(
                update={"self_test": (np.array(manifest.self_test) + 0.1).tolist()}
            ),
            path,
        )
    elif harm == "link":
        graph = next(copy.glob("graphs/*"))
        graph.symlink_to(graph.rename(tmp_path / "elsewhere.onnx"))
    elif harm == "external":
        stated = manifest.precisions["float32"]
        model = onnx.load(graph := copy / stated.file)
        onnx.external_data_helper.set_external_data(model.graph.initializer[0], "../secret")
        graph.write_bytes(model.SerializeToString())
        manifest.precisions["float32"] = stated.model_copy(update={"sha256": file_digest(graph)})
        write_manifest(manifest, path)
    elif harm == "figures":
        path.write_text(json.dumps(json.loads(text) | {"metrics": {}}))
    elif harm == "newer":
        path.write_text(json.dumps(json.loads(text) | {"format": 99}))
    else:
        path.write_text(
            text.replace(*{"classes": ('"open"', '"x"'), "outside": ("graphs/", "../")}[harm])
        )
    with pytest.raises(roofsight.InputError, match=words):
        roofsight.score(copy, footprints=island.footprints, image=island.image)


def test_scoring_a_bundle_loads_no_training_library(bundle, island):
    script = (
        "import sys, roofsight;"
        "roofsight.score(sys.argv[1], footprints=sys.argv[2], image=sys.argv[3]);"
        "print(sorted({'torch', 'dvc', 'mlflow'} & set(sys.modules)))"
    )
    assert (
        run("python", "-c", script, bundle, island.footprints, island.image).stdout.strip() == "[]"
    )


def test_a_model_trained_with_stated_bands_asks_for_them(bundle, island, tmp_path):
    copy = shutil.copytree(bundle, tmp_path / "copy")
    manifest = open_bundle(copy).manifest
    inputs = manifest.inputs.model_copy(update={"stated_bands": {3: [3, 2, 1]}})
    write_manifest(manifest.model_copy(update={"inputs": inputs}), copy / "manifest.json")
    with pytest.raises(roofsight.InputError, match="--bands 3,2,1"):
        roofsight.score(copy, footprints=island.footprints, image=island.image)
    assert len(
        roofsight.score(copy, footprints=island.footprints, image=island.image, bands="1,2,3")
    )
