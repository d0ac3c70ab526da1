"""Write a model's graphs: float32, held against torch, and the faster forms that answer alike."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from roofsight_core.documents import read_document, read_record
from roofsight_core.errors import GateError
from roofsight_core.files import atomic_folder
from roofsight_core.progress import note
from roofsight_core.threads import slices
from roofsight_geo.footprints import measure_footprints
from roofsight_geo.grid import block_names
from roofsight_geo.views import View
from roofsight_models.onnx_export import in_torch, to_onnx
from roofsight_models.precisions import float16_forms, int8_forms
from roofsight_pipelines.choice import read_choice
from roofsight_pipelines.learning import Labelled
from roofsight_pipelines.ledger import Ledger
from roofsight_pipelines.project import BUNDLE, CHIPS, DRAFT_MANIFEST, LEDGER, Project
from roofsight_serving.bundle import write_manifest
from roofsight_serving.devices import CPU, CUDA, NoCuda, gpu_count
from roofsight_serving.manifest import (
    FLOAT16,
    FLOAT32,
    GRAPH_NAMES,
    INT8,
    PROBABILITIES,
    Graph,
    Inputs,
    Manifest,
    SeenBlocks,
)
from roofsight_serving.runtime import Arrays, Network, joined
from roofsight_serving.self_test import answers_of, self_test_inputs

LEAST_AGREEMENT = 0.99
_TOLERANCE = 1e-3
_COARSER_THAN_TRAINED = 4


def write_graphs(
    project: Project,
    model: Any,
    spec: Inputs,
    outputs: list[str],
    training: Arrays,
    validation: Arrays,
    is_as_good: Callable[[Arrays, Arrays], bool],
) -> dict[str, Any]:
    """The manifest's ``graphs`` and ``self_test``.

    ``training`` is a sample of inputs. ``is_as_good(faster, float32)`` judges the outputs for
    ``validation``.
    """
    note("Exporting to ONNX.")
    synthetic = self_test_inputs(spec)
    forms: dict[str, bytes] = {FLOAT32: to_onnx(model, synthetic, outputs)}
    network = Network(forms[FLOAT32], CPU)
    _hold_against_torch(model, network, synthetic, training)
    answers = {FLOAT32: answers_of(network.on_all_cores(synthetic))}
    wanted: Sequence[str] = project.params.export.precisions if spec.views else ()
    exact = network.on_all_cores(validation) if wanted else {}
    count = len(next(iter(training.values())))
    batches = [{n: a[rows] for n, a in training.items()} for rows in slices(count, network.batch)]

    def candidates(precision: str) -> Iterable[bytes]:
        graph = forms[FLOAT32]
        return int8_forms(graph, batches) if precision == INT8 else float16_forms(graph)

    for precision in dict.fromkeys(wanted):
        for form in candidates(precision):
            faster = _started(form, precision)
            if faster and is_as_good(faster.on_all_cores(validation), exact):
                forms[precision] = form
                answers[precision] = answers_of(faster.on_all_cores(synthetic))
                break
        else:
            note(f"The bundle has no {precision} form: none is shown to answer as float32 does.")
    name, graphs = GRAPH_NAMES[project.params.task], {}
    with atomic_folder(project / BUNDLE / "graphs") as folder:
        for precision, form in forms.items():
            (folder / (file := f"{name}.{precision}.onnx")).write_bytes(form)
            graphs[precision] = Graph(
                file=f"graphs/{file}",
                sha256=hashlib.sha256(form).hexdigest(),
                self_test=answers[precision] if precision == INT8 else None,
            )
    return {"graphs": {name: graphs}, "self_test": answers[FLOAT32]}


def inputs_of(project: Project, views: list[View], finest_m: float) -> Inputs:
    """``finest_m`` is the size on the ground of a pixel as the networks saw it."""
    cut = read_document(project / CHIPS / "facts.json")
    coarsest_m = max(cut["resolution_m"], finest_m) * _COARSER_THAN_TRAINED
    return Inputs(
        views=views,
        white_levels=cut["white_levels"],
        stated_bands=cut["stated_bands"],
        coarsest_m=round(min(coarsest_m, project.params.gate.coarsest_m), 3),
    )


def write_draft(project: Project, labelled: Labelled, spec: Inputs, **own: Any) -> None:
    """The manifest, as yet without test figures. ``own`` is the graphs, and the task's fields."""
    block_m = read_record(Ledger, project / LEDGER).block_m
    blocks = block_names(measure_footprints(labelled.roofs.geometry).centre, block_m)
    manifest = Manifest(
        name=project.params.name,
        task=project.params.task,
        inputs=spec,
        targets=read_choice(project).targets(labelled.classes),
        seen=SeenBlocks(block_m=block_m, blocks=sorted(set(blocks))),
        **own,
    )
    write_manifest(manifest, project / DRAFT_MANIFEST)


def _started(form: bytes, precision: str) -> Network | None:
    """On a GPU if that is where it will run, and there is one."""
    if precision == FLOAT16 and gpu_count():
        try:
            return Network(form, CUDA, precision)
        except NoCuda:
            pass
    try:
        return Network(form, CPU, precision)
    except Exception:  # Some backbones have layers with no such form. No base class says so.
        return None


def _hold_against_torch(model: Any, network: Network, synthetic: Arrays, training: Arrays) -> None:
    inputs = joined([synthetic, {name: a[: 2 * network.batch] for name, a in training.items()}])
    gap = np.abs(network.on_all_cores(inputs)[PROBABILITIES] - in_torch(model, inputs))
    gap = gap.max(axis=1) if gap.ndim == 2 else gap.mean(axis=(1, 2)).max(axis=1)
    # Rounding may turn one tree of a forest, so a few buildings may differ by its vote.
    if not (np.median(gap) <= _TOLERANCE and gap.max() <= 20 * _TOLERANCE):
        raise GateError(
            f"The ONNX export differs from torch by {gap.max():.2g}. Choose another train.backbone."
        )
