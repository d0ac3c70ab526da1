"""Judge the exported bundle on the test side, and complete its manifest with the figures."""

import time
from typing import Any

import geopandas as gpd
import pandas as pd

from roofsight_core.documents import read_document, read_record
from roofsight_core.errors import GateError
from roofsight_core.files import atomic_file, write_json
from roofsight_core.progress import note
from roofsight_core.version import __version__
from roofsight_geo.inventory import Status
from roofsight_geo.layer_files import write_csv
from roofsight_geo.rasters import IMAGE
from roofsight_metrics.calibration import calibration_error
from roofsight_metrics.scores import Scores
from roofsight_metrics.splits import HOLDOUT, RANDOM, TEST
from roofsight_pipelines import project as files
from roofsight_pipelines.card import RANDOM_SLICE, with_confidence, write_card
from roofsight_pipelines.choice import read_choice
from roofsight_pipelines.project import Project
from roofsight_pipelines.testing import answer_buildings, score_answers
from roofsight_pipelines.tracking import project_store, record_run
from roofsight_serving.bundle import MANIFEST, Bundle, write_manifest
from roofsight_serving.manifest import Manifest
from roofsight_serving.runtime import load_network

# A bundle travels without its project, so it keeps no setting that names a file or a column.
_PRIVATE = ("task", "relabel", "labels.", "gate.", "split.")


def run(project: Project) -> None:
    note("Evaluating the bundle on the test side.")
    manifest = read_record(Manifest, project / files.DRAFT_MANIFEST)
    network = load_network(Bundle(project / files.BUNDLE, manifest), "auto")
    roofs, started = gpd.read_parquet(project / files.TEST), time.perf_counter()
    every = answer_buildings(project, manifest, network, roofs)
    speed = len(roofs) / (time.perf_counter() - started)
    how = {"device": network.device, "precision": network.precision}
    write_json(project / files.SPEED, how | {"buildings_per_s": round(speed, 1)})

    answers = every[every.side == TEST]
    scores = score_answers(answers, manifest)
    for target in manifest.judged.keys() - scores.keys():
        raise GateError(
            f"The rasters show no test building with a label of '{target}'. Label more."
        )
    surveys = {name: score_answers(rows, manifest) for name, rows in answers.groupby("survey")}
    parts = {
        f"held-out survey {name}": rows
        for name, rows in every[every.side == HOLDOUT].groupby("survey")
    }
    parts[RANDOM_SLICE] = every[every.side == RANDOM]
    if manifest.inputs.reads_heights and manifest.inputs.needs == IMAGE:
        test = roofs[roofs.side == TEST]
        parts["without heights"] = answer_buildings(project, manifest, network, test, False)
    slices = {name: score_answers(rows, manifest) for name, rows in parts.items() if len(rows)}
    data = read_document(project / files.DATA_REPORT)
    recipe = {k: v for k, v in project.params.recipe().items() if not k.startswith(_PRIVATE)}
    chosen, classed = read_choice(project).chosen, with_confidence(answers)
    figures = {
        "test": _dumped(scores),
        "surveys": {name: _dumped(each) for name, each in surveys.items()},
        "slices": {name: _dumped(each) for name, each in slices.items()},
        "trust": {target: _trust(rows) for target, rows in classed.groupby("target")},
        "precision": network.precision,
    }
    lineage = {"roofsight": __version__, **data, "params": recipe, "model": chosen}
    manifest = manifest.model_copy(update={"metrics": figures, "lineage": lineage})
    write_manifest(manifest, project / files.BUNDLE / MANIFEST)

    write_json(
        project / files.METRICS, {target: _headline(each) for target, each in scores.items()}
    )
    prefix = answers.target + ": " if len(scores) > 1 else ""
    pairs = pd.DataFrame(
        {"labelled": prefix + answers.label, "predicted": prefix + answers.predicted}
    )
    with atomic_file(project / files.CONFUSION) as draft:
        write_csv(pairs, draft, "utf-8")

    write_card(project, manifest, answers, scores, surveys, slices)
    with project_store(project) as store:
        record_run(project, store)


def _trust(answers: Any) -> dict[str, float | None]:
    right, ok = (answers.label == answers.predicted).to_numpy(), answers.status == Status.OK
    return {
        "calibration_error": round(calibration_error(answers.confidence.to_numpy(), right), 4),
        "ok_share": round(float(ok.mean()), 4),
        "ok_accuracy": round(float(right[ok].mean()), 4) if ok.any() else None,
        "unfamiliar_share": round(float((answers.status == Status.UNFAMILIAR).mean()), 4),
    }


def _dumped(scores: dict[str, Scores]) -> dict[str, Any]:
    return {target: each.model_dump() for target, each in scores.items()}


def _headline(scores: Scores) -> dict[str, Any]:
    return {
        "macro_f1": scores.macro_f1.value,
        "macro_f1_low": scores.macro_f1.low,
        "macro_f1_high": scores.macro_f1.high,
        "accuracy": scores.accuracy.value,
        "test_buildings": scores.buildings,
        "f1": {name: each.f1.value for name, each in scores.per_class.items()}
        | dict.fromkeys(scores.unevaluated, "unevaluated"),
    } | ({} if scores.pixel_iou is None else {"pixel_iou": scores.pixel_iou})
