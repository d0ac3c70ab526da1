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
from roofsight_models.onnx_export import to_onnx
from roofsight_pipelines.learning import load_array
from roofsight_pipelines.ledger import Ledger
from roofsight_pipelines.plan import load_ensemble, read_plan
from roofsight_pipelines.project import (
    BUNDLE,
    CHIPS,
    DRAFT_MANIFEST,
    FOOTPRINTS,
    LEDGER,
    Project,
)
from roofsight_serving.bundle import write_manifest
from roofsight_serving.manifest import (
    CLASSIFIER,
    FLOAT32,
    Graph,
    Inputs,
    Manifest,
    SeenBlocks,
    Target,
)
from roofsight_serving.runtime import self_test_inputs, start_network

_CHECKED, _TOLERANCE = 32, 1e-3
_COARSER_THAN_TRAINED = 4


def run(project: Project) -> None:
    note("Exporting to ONNX.")
    params, plan, model, folder = (
        project.params,
        read_plan(project),
        load_ensemble(project),
        project / CHIPS,
    )
    synthetic = self_test_inputs(model.views)
    graph = to_onnx(model, synthetic)

    sides_m, views = load_array(folder, "sides_m"), {view.name: view for view in model.views}
    rows = slice(None, None, len(sides_m) // _CHECKED + 1)
    real = {name: load_array(folder, name)[rows] for name in model.inputs}
    real |= {name: view.middle(real[name]) for name, view in views.items()}
    inputs = {name: np.concatenate([synthetic[name], real[name]]) for name in model.inputs}
    expected = model.predict(inputs)
    gap = np.abs(start_network(graph, "cpu")(inputs) - expected).max(axis=1)
    # Rounding may turn one tree of a forest, so a few buildings may differ by its vote.
    if not (np.median(gap) <= _TOLERANCE and gap.max() <= 20 * _TOLERANCE):
        raise GateError(
            f"The ONNX export differs from torch by {gap.max():.2g}. Choose another train.backbone."
        )
    file = f"graphs/{CLASSIFIER}.{FLOAT32}.onnx"
    with atomic_folder(project / BUNDLE / "graphs") as graphs:
        (graphs / file.removeprefix("graphs/")).write_bytes(graph)

    # The networks saw no finer detail than their chips held, however fine the imagery was.
    cut = read_document(folder / "facts.json")
    chip_m = float(np.median(sides_m)) * min(view.grow / view.size for view in model.views)
    coarsest_m = min(
        max(cut["resolution_m"], chip_m) * _COARSER_THAN_TRAINED, params.gate.coarsest_m
    )
    manifest = Manifest(
        name=params.name,
        task=params.task,
        graphs={
            CLASSIFIER: {FLOAT32: Graph(file=file, sha256=file_digest(project / BUNDLE / file))}
        },
        inputs=Inputs(
            views=model.views,
            white_levels=cut["white_levels"],
            stated_bands=cut["stated_bands"],
            coarsest_m=round(coarsest_m, 3),
        ),
        targets=[Target(name=name, classes=names) for name, names in plan.classes.items()],
        seen=_seen_blocks(project),
        self_test=expected[: len(synthetic[model.inputs[0]])].astype(float).round(4).tolist(),
    )
    write_manifest(manifest, project / DRAFT_MANIFEST)


def _seen_blocks(project: Project) -> SeenBlocks:
    block_m = read_record(Ledger, project / LEDGER).block_m
    centres = measure_footprints(gpd.read_parquet(project / FOOTPRINTS).geometry).centre
    return SeenBlocks(block_m=block_m, blocks=sorted(set(block_names(centres, block_m))))
