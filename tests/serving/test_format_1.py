"""What version 0.1.0 stored still opens."""

import hashlib
import json

import numpy as np
import onnx
from ruamel.yaml import YAML

import roofsight
from roofsight_pipelines.project import open_project
from roofsight_serving.manifest import bundle_hash

GRAPH = """
<ir_version: 10, opset_import: ["": 20]>
colours (uint8[batch, 32, 32, 3] rgb_tight_32) => (float[batch, 3] probabilities)
<int64[2] axes = {1, 2}, float gain = {0.05}> {
    pixels = Cast<to = 1>(rgb_tight_32)
    mean = ReduceMean<keepdims = 0>(pixels, axes)
    logits = Mul(mean, gain)
    probabilities = Softmax(logits)
}
"""


def test_a_bundle_with_one_graph_and_one_output_scores(island, truth, tmp_path):
    graph = onnx.parser.parse_model(GRAPH).SerializeToString()
    file = {"file": "graphs/classifier.float32.onnx", "sha256": hashlib.sha256(graph).hexdigest()}
    random, square = np.random.RandomState(0), np.arange(32) // 8
    checks = random.randint(0, 224, (4, 4, 4, 3), np.int32)[:, square][:, :, square]
    odds = np.exp((checks + random.randint(0, 32, checks.shape, np.int32)).mean((1, 2)) * 0.05)
    manifest = {
        "format": 1,
        "name": "colours",
        "task": "classify",
        "graphs": {"classifier": {"float32": file}},
        "inputs": {
            "views": [{"layers": "rgb", "crop": "tight", "size": 32, "grow": 1.15}],
            "white_levels": {},
            "stated_bands": {},
            "coarsest_m": 1.0,
        },
        "targets": [{"name": "colour", "classes": ["red", "green", "blue"]}],
        "seen": {"block_m": 50.0, "blocks": []},
        "self_test": (odds / odds.sum(axis=1, keepdims=True)).tolist(),
        "metrics": {},
        "lineage": {},
    }
    (tmp_path / "graphs").mkdir()
    (tmp_path / file["file"]).write_bytes(graph)
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"hash": bundle_hash(manifest)}))
    result = roofsight.score(tmp_path, footprints=island.footprints, image=island.image)
    assert set(result.roof_status) == {"ok"}
    assert result.colour_pred[truth.cover == "tarpaulin"].eq("blue").mean() > 0.9


def test_settings_without_the_later_sections_mean_the_same(project):
    before, yaml = open_project(project).params, YAML()
    document = yaml.load(project / "params.yaml")
    first = "name task preset labels relabel gate split chips train tune fusion promotion machine"
    later = set(document) - {*first.split(), "tracking", "scoring"}
    for section in later:
        del document[section]
    yaml.dump(document, project / "params.yaml")
    assert later and open_project(project).params == before
    # DVC would refuse a file that lacks a section that a stage names.
    stages = yaml.load(project / "dvc.yaml")["stages"].values()
    assert not later & {name.split(".")[0] for each in stages for name in each.get("params", ())}
