"""Judge the exported bundle on the test side, and complete its manifest with the figures."""

import time
from typing import Any

import geopandas as gpd
import pandas as pd

from roofsight_core.documents import read_document, read_record
from roofsight_core.errors import GateError
from roofsight_core.files import write_json, write_text
from roofsight_core.progress import note
from roofsight_core.version import __version__
from roofsight_geo.footprints import measure_footprints
from roofsight_geo.inventory import Status
from roofsight_geo.rasters import IMAGE
from roofsight_metrics.calibration import calibration_error
from roofsight_metrics.scores import NOTHING, Scores
from roofsight_metrics.splits import HOLDOUT, RANDOM, TEST
from roofsight_pipelines import project as files
from roofsight_pipelines.band_tables import draw_bands
from roofsight_pipelines.project import Project
from roofsight_pipelines.surveys import open_survey, read_catalogue
from roofsight_pipelines.testing import answer_buildings, score_answers
from roofsight_pipelines.tracking import project_store, record_run
from roofsight_report.pages import write_page
from roofsight_report.plots import plot_calibration, plot_confusion, plot_curves
from roofsight_report.sheet import draw_sheet, view_buildings
from roofsight_serving.bundle import MANIFEST, Bundle, write_manifest
from roofsight_serving.manifest import Manifest
from roofsight_serving.runtime import load_network

RANDOM_SLICE = "stratified random sample"
_MISTAKES_SHOWN = 18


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
    chosen = read_document(project / files.FUSION / "facts.json")["chosen"]
    # No setting that names a file or a column: a bundle travels without its project.
    recipe = {
        k: v
        for k, v in project.params.recipe().items()
        if k.startswith(
            (
                "preset",
                "chips.",
                "train.",
                "tune.",
                "fusion.",
                "segment.",
                "spectral.",
                "calibration.",
            )
        )
    }
    classed = answers[(answers.label != NOTHING) & answers.confidence.notna()]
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
    pairs = pairs.replace(r"^(?=[=+@-])", "'", regex=True)  # Or a spreadsheet would run it.
    write_text(project / files.CONFUSION, pairs.to_csv(index=False, lineterminator="\n"))

    pictures = project / files.PICTURES
    plot_confusion(scores, pictures / "confusion.png")
    if manifest.inputs.bands:
        draw_bands(project, pictures / "curves.png")
    else:
        plot_curves(pd.read_csv(project / files.CURVES), pictures / "curves.png")
    thresholds = {each.name: each.promise for each in manifest.targets}
    (pictures / "calibration.png").unlink(missing_ok=True)
    if len(classed):
        plot_calibration(classed, thresholds, pictures / "calibration.png")
    _draw_mistakes(project, manifest, answers)
    facts = {
        "Buildings": ", ".join(f"{count:,} {side}" for side, count in data["buildings"].items()),
        "Left out": ", ".join(
            f"{n:,} {why.replace('_', ' ')}" for why, n in data["left_out"].items()
        ),
        "Data hash": data["data"],
        "Roofsight": __version__,
        **recipe,
    }
    write_page(
        "card",
        project / files.CARD,
        model=manifest,
        scores=scores,
        surveys=surveys,
        slices=slices,
        chosen=chosen,
        random_slice=RANDOM_SLICE,
        facts=facts,
        confusion=pictures / "confusion.png",
        calibration=pictures / "calibration.png",
        curves=pictures / "curves.png",
    )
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


def _draw_mistakes(project: Project, manifest: Manifest, answers: Any) -> None:
    wrong = answers[answers.label != answers.predicted].sample(frac=1, random_state=0)
    wrong = wrong.sort_values("confidence", ascending=False, kind="stable")[:_MISTAKES_SHOWN]
    surveys, views, captions = read_catalogue(project).surveys, [], []
    for name, rows in wrong.groupby("survey"):
        rasters, footprints = (
            open_survey(project, name, surveys[name]),
            measure_footprints(rows.geometry),
        )
        for view in view_buildings(rasters, footprints, manifest.inputs.white_levels):
            row = rows.iloc[view.row]
            views.append(view)
            sure = "" if pd.isna(row.confidence) else f" ({row.confidence:.0%})"
            captions.append(f"labelled {row.label}\npredicted {row.predicted}{sure}")
    title = "The surest mistakes on the test side" if views else "No mistakes on the test side"
    draw_sheet(views, captions, title, project / files.PICTURES / "mistakes.png")
