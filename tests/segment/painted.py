"""Towns painted so that a three-line graph segments them exactly: red is a building, green its
interior, and blue its class."""

import hashlib

import numpy as np
import onnx
import shapely
from rasterio.features import rasterize

from roofsight_geo.views import View
from roofsight_serving.bundle import write_manifest
from roofsight_serving.manifest import Inputs, Manifest
from roofsight_serving.runtime import Network
from roofsight_serving.self_test import answers_of, self_test_inputs
from tests.scenes import PIXEL, TRANSFORM, box, layer

GRAPH = """
<ir_version: 10, opset_import: ["": 20]>
paint (uint8[batch, 128, 128, 3] rgb_window_128) => (float[batch, 128, 128, 4] probabilities)
<float[3, 4] weight = {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, -1, 1}, float[4] bias = {0, 0, 1, 0},
 float white = {255}> {
    pixels = Cast<to = 1>(rgb_window_128)
    shares = Div(pixels, white)
    mixed = MatMul(shares, weight)
    probabilities = Add(mixed, bias)
}
"""


def write_bundle(folder):
    graph, view = (
        onnx.parser.parse_model(GRAPH).SerializeToString(),
        View(layers="rgb", crop="window", size=128, grow=1),
    )
    file = {"file": "graphs/segmenter.float32.onnx", "sha256": hashlib.sha256(graph).hexdigest()}
    (folder / "graphs").mkdir()
    (folder / file["file"]).write_bytes(graph)
    separation = {"building": 0.5, "interior": 0.5, "rim_px": 2, "least_px": 40}
    inputs = Inputs(views=[view], white_levels={}, stated_bands={}, coarsest_m=1)
    manifest = Manifest(
        name="paint",
        task="segment",
        graphs={"segmenter": {"float32": file}},
        inputs=inputs,
        targets=[{"name": "cover", "classes": ["tile", "tin"]}],
        dwellings={"pixel_m": PIXEL, "separation": separation, "sharpness": 1},
        seen={"block_m": 50, "blocks": []},
        self_test=answers_of(Network(graph, "cpu")(self_test_inputs(inputs))),
    )
    write_manifest(manifest, folder / "manifest.json")
    return folder


def terraces(seed):
    """Rows of houses that share walls, at any angle, and one hall that is longer than a shard."""
    random, shapes = np.random.default_rng(seed), [box(20, 222, 200, 14)]
    for row, column in np.ndindex(5, 5):
        x, y, angle = 12 + 46 * column, 20 + 42 * row, random.uniform(0, 180)
        middle = box(x, y, 28, 9).centroid
        shapes += [
            shapely.affinity.rotate(box(x + 7 * n, y, 7, 9), angle, middle) for n in range(4)
        ]
    return layer(shapes, cover=random.choice(["tile", "tin"], len(shapes)))


def paint(town, side=1000):
    parts = (town.geometry, town.buffer(-2 * PIXEL), town.geometry[town.cover == "tin"])
    return (
        np.stack([rasterize(each, (side, side), transform=TRANSFORM) for each in parts]).astype(
            "u1"
        )
        * 254
        + 1
    )
