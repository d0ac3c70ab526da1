import shutil

import numpy as np
import pytest

import roofsight
from roofsight_pipelines import exporting
from roofsight_pipelines.project import open_project
from roofsight_pipelines.stages.classify import export
from roofsight_serving.bundle import open_bundle, write_manifest
from roofsight_serving.runtime import Network, load_network
from roofsight_serving.self_test import self_test_inputs


def test_int8_is_used_and_answers_as_float32_does(bundle, island, inventory):
    exact = roofsight.score(
        bundle, footprints=island.footprints, image=island.image, device="cpu", precision="float32"
    )
    assert [each.attrs["arithmetic"] for each in (inventory, exact)] == [
        "cpu, int8",
        "cpu, float32",
    ]
    assert (exact.cover_pred == inventory.cover_pred).mean() >= 0.99
    assert not exact.cover_conf.equals(inventory.cover_conf)


def test_float16_answers_as_float32_does(bundle):
    opened = open_bundle(bundle)
    inputs = self_test_inputs(opened.manifest.inputs)
    half, exact = (
        Network(opened.graph("classifier", p), "cpu")(inputs) for p in ("float16", "float32")
    )
    assert 0 < np.abs(half["probabilities"] - exact["probabilities"]).max() < 0.01


def test_a_precision_that_fails_its_self_test_gives_way_to_float32(bundle, tmp_path, capsys):
    copy = shutil.copytree(bundle, tmp_path / "copy")
    manifest = open_bundle(copy).manifest
    int8 = manifest.precisions["int8"]
    wrong = (np.array(int8.self_test) + 0.1).tolist()
    manifest.precisions["int8"] = int8.model_copy(update={"self_test": wrong})
    write_manifest(manifest, copy / "manifest.json")
    assert load_network(open_bundle(copy), "cpu").precision == "float32"
    assert "int8 fails its self-test" in capsys.readouterr().err


def test_a_precision_that_changes_answers_is_not_shipped(project, monkeypatch):
    quantise = exporting.int8_forms

    def from_flat_chips(graph, batches):
        return quantise(graph, [{name: a // 50 + 110 for name, a in batches[0].items()}])

    monkeypatch.setattr(exporting, "int8_forms", from_flat_chips)
    export.run(open_project(project))
    assert sorted(path.name.split(".")[1] for path in project.glob("bundle/graphs/*")) == [
        "float16",
        "float32",
    ]


@pytest.mark.parametrize("precision", ["float32", "float16", "int8"])
def test_every_graph_is_verified_whichever_runs(bundle, tmp_path, precision):
    copy = shutil.copytree(bundle, tmp_path / "copy")
    (copy / f"graphs/classifier.{precision}.onnx").write_bytes(b"")
    with pytest.raises(roofsight.InputError, match="checksum"):
        load_network(open_bundle(copy), "cpu")
