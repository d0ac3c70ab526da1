"""Export the network as a bundle's graph, and prove that it answers as torch does."""

import geopandas as gpd
import numpy as np

from roofsight_core.digests import file_digest
from roofsight_core.documents import read_document, read_record
from roofsight_core.errors import GateError
from roofsight_core.files import atomic_folder
from roofsight_core.progress import note
from roofsight_geo.footprints import measure_footprints
from roofsight_geo.grid import block_names
from roofsight_models.classify.network import RoofNetwork
from roofsight_models.onnx_export import to_onnx
from roofsight_pipelines.ledger import Ledger
from roofsight_pipelines.project import (
    BUNDLE,
    CHIPS,
    DRAFT_MANIFEST,
    FOOTPRINTS,
    LEDGER,
    MODEL,
    Project,
)
from roofsight_serving.bundle import write_manifest
from roofsight_serving.manifest import (
    CLASSIFIER,
    FLOAT32,
    Graph,
    ImageInput,
    Inputs,
    Manifest,
    SeenBlocks,
    Target,
)
from roofsight_serving.runtime import self_test_chips, start_network

_TOLERANCE = 1e-3
_COARSER_THAN_TRAINED = 4


def run(project: Project) -> None:
    note("Exporting to ONNX.")
    params = project.params
    model, cut = (read_document(project / folder / "facts.json") for folder in (MODEL, CHIPS))
    size = cut["chip"]["size"]
    network = RoofNetwork(
        model["backbone"], size, [len(names) for names in model["classes"].values()]
    )
    network.load(project / MODEL / "weights.safetensors")
    synthetic = self_test_chips(size)
    graph = to_onnx(network, synthetic)

    pixels = np.load(project / CHIPS / "pixels.npy", mmap_mode="r")
    start = (pixels.shape[1] - size) // 2
    real = pixels[:: len(pixels) // 64 + 1, start : start + size, start : start + size]
    chips = np.concatenate([synthetic, real])
    expected = network.predict(chips)
    gap = np.abs(start_network(graph, "cpu")(chips) - expected).max()
    if not gap <= _TOLERANCE:
        raise GateError(
            f"The ONNX export of {model['backbone']} differs from torch by {gap:.2g}. "
            "Choose another train.backbone."
        )
    file = f"graphs/{CLASSIFIER}.{FLOAT32}.onnx"
    with atomic_folder(project / BUNDLE / "graphs") as folder:
        (folder / file.removeprefix("graphs/")).write_bytes(graph)

    # The network saw no finer detail than its chips held, however fine the imagery was.
    detail_m = max(cut["resolution_m"], float(np.median(np.load(project / CHIPS / "pixel_m.npy"))))
    image = ImageInput(
        chip=cut["chip"],
        white_levels=cut["white_levels"],
        coarsest_m=round(min(detail_m * _COARSER_THAN_TRAINED, params.gate.coarsest_m), 3),
    )
    manifest = Manifest(
        name=params.name,
        task=params.task,
        graphs={
            CLASSIFIER: {FLOAT32: Graph(file=file, sha256=file_digest(project / BUNDLE / file))}
        },
        inputs=Inputs(image=image),
        targets=[Target(name=name, classes=names) for name, names in model["classes"].items()],
        seen=_seen_blocks(project),
        self_test=expected[: len(synthetic)].astype(float).round(4).tolist(),
    )
    write_manifest(manifest, project / DRAFT_MANIFEST)


def _seen_blocks(project: Project) -> SeenBlocks:
    block_m = read_record(Ledger, project / LEDGER).block_m
    centres = measure_footprints(gpd.read_parquet(project / FOOTPRINTS).geometry).centre
    return SeenBlocks(block_m=block_m, blocks=sorted(set(block_names(centres, block_m))))
