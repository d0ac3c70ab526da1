"""Draw a model's card, and the pictures of its test."""

from typing import Any

import pandas as pd

from roofsight_core.version import __version__
from roofsight_geo.footprints import measure_footprints
from roofsight_metrics.scores import NOTHING, Scores
from roofsight_pipelines import project as files
from roofsight_pipelines.paper_tables.spectral import draw_bands
from roofsight_pipelines.project import Project
from roofsight_pipelines.surveys import by_survey
from roofsight_report.pages import write_page
from roofsight_report.plots import plot_calibration, plot_confusion, plot_curves
from roofsight_report.sheet import draw_sheet, view_buildings
from roofsight_serving.manifest import Manifest

RANDOM_SLICE = "stratified random sample"
_MISTAKES_SHOWN = 18


def with_confidence(answers: Any) -> Any:
    """The rows that have both a class to be right about, and a probability."""
    return answers[(answers.label != NOTHING) & answers.confidence.notna()]


def write_card(
    project: Project,
    manifest: Manifest,
    answers: Any,
    scores: dict[str, Scores],
    surveys: dict[str, dict[str, Scores]],
    slices: dict[str, dict[str, Scores]],
) -> None:
    data, classed = manifest.lineage, with_confidence(answers)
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
        **data["params"],
    }
    write_page(
        "card",
        project / files.CARD,
        model=manifest,
        scores=scores,
        surveys=surveys,
        slices=slices,
        chosen=data["model"],
        random_slice=RANDOM_SLICE,
        facts=facts,
        confusion=pictures / "confusion.png",
        calibration=pictures / "calibration.png",
        curves=pictures / "curves.png",
    )


def _draw_mistakes(project: Project, manifest: Manifest, answers: Any) -> None:
    wrong = answers[answers.label != answers.predicted].sample(frac=1, random_state=0)
    wrong = wrong.sort_values("confidence", ascending=False, kind="stable")[:_MISTAKES_SHOWN]
    views, captions = [], []
    for places, _, rasters in by_survey(project, wrong):
        footprints = measure_footprints((rows := wrong.iloc[places]).geometry)
        for view in view_buildings(rasters, footprints, manifest.inputs.white_levels):
            row = rows.iloc[view.row]
            views.append(view)
            sure = "" if pd.isna(row.confidence) else f" ({row.confidence:.0%})"
            captions.append(f"labelled {row.label}\npredicted {row.predicted}{sure}")
    title = "The surest mistakes on the test side" if views else "No mistakes on the test side"
    draw_sheet(views, captions, title, project / files.PICTURES / "mistakes.png")
