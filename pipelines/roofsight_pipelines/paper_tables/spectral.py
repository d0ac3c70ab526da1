"""The hyperspectral paper's table and plots: every classifier on every subset of the bands."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from roofsight_core.documents import read_record
from roofsight_geo.spectra import Bands
from roofsight_models.spectral.member import Spectral
from roofsight_models.spectral.reduction import COMPONENTS
from roofsight_pipelines import project as files
from roofsight_pipelines.choice import read_choice
from roofsight_pipelines.learning import read_labelled
from roofsight_pipelines.paper_tables import SHIPPED, as_text, read_test_side
from roofsight_pipelines.pixel_table import cut_pixels, load_spectral, read_sides
from roofsight_pipelines.plan import read_plan
from roofsight_pipelines.project import Project
from roofsight_pipelines.tables import labels_of
from roofsight_report.plots import plot_bands

PLOT = "reports/bands.png"


@dataclass(frozen=True)
class BandTables:
    accuracy: pd.DataFrame
    """On the test pixels, with the producer's and user's accuracy averaged over the classes."""
    errors: pd.DataFrame
    """Each model's error matrix, with each class's producer's and user's accuracy."""
    plot: Path

    @property
    def numbered(self) -> dict[int, pd.DataFrame]:
        return {1: self.accuracy, 2: self.errors}

    def __str__(self) -> str:
        titled = {
            "Error matrices of the test pixels": self.errors,
            "Table 1. Accuracy on the test pixels (%)": self.accuracy,
        }
        return f"{as_text(titled)}\nSee {self.plot}."


def make_band_tables(project: Project) -> BandTables:
    plan, test = read_plan(project, Spectral), read_test_side(project)
    ((target, classes),) = plan.classes.items()
    features, rows = cut_pixels(project, test, read_record(Bands, project / files.VIEWS))
    truth = pd.Index(classes).get_indexer(labels_of(test)[target])[rows]
    features, truth = features[truth >= 0], truth[truth >= 0]
    (chosen,), figures, errors = read_choice(project).used, [], []
    for number, member in enumerate(plan.members):
        matrix = np.zeros((len(classes), len(classes) + 1), int)
        np.add.at(matrix, (truth, load_spectral(project, number).predict(features)), 1)
        is_reduced = member.reduction in ("PCA", "MNF")
        name = {
            "subset": member.subset,
            "classifier": member.classifier + SHIPPED * (number == chosen),
        }
        overall, by_class = accuracies(matrix)
        figures.append(
            name
            | {"bands": min(len(member.bands), COMPONENTS) if is_reduced else len(member.bands)}
            | overall
        )
        counts = pd.DataFrame(matrix, columns=[f"as {each}" for each in (*classes, "none")])
        errors.append(pd.DataFrame(name | {"labelled": classes} | by_class).join(counts))
    table = pd.DataFrame(figures)
    curves = table.assign(accuracy=table.overall / 100, classifier=table.classifier.str.strip(" *"))
    draw_bands(project, project / PLOT, curves if len(table) > 1 else None)
    return BandTables(table, pd.concat(errors, ignore_index=True), project / PLOT)


def accuracies(matrix: Any) -> tuple[dict[str, float], dict[str, Any]]:
    """In per cent, from rows of true classes. The last column holds the unclassified pixels."""
    hits, true, answered = np.diag(matrix), matrix.sum(axis=1), matrix.sum(axis=0)[:-1]
    total, is_tested = max(matrix.sum(), 1), true > 0
    by_class = {"producer's": 100 * hits / true.clip(1), "user's": 100 * hits / answered.clip(1)}
    overall, chance = hits.sum() / total, true @ answered / total**2
    means = {name: round(each[is_tested].mean(), 2) for name, each in by_class.items()}
    kappa = round((overall - chance) / max(1 - chance, 1e-9), 3)
    rounded = {name: np.where(is_tested, each.round(2), np.nan) for name, each in by_class.items()}
    return {"overall": round(100 * overall, 2), "kappa": kappa, **means}, rounded


def draw_bands(project: Project, path: Path, curves: Any = None) -> None:
    """Without ``curves`` of test accuracy, those of the search or the training are drawn."""
    labelled, wavelengths = (
        read_labelled(project),
        read_record(Bands, project / files.VIEWS).wavelengths,
    )
    (chosen,) = read_choice(project).used
    member, training = (
        read_plan(project, Spectral).members[chosen],
        read_sides(project, labelled)[0],
    )
    (classes,), title = labelled.classes.values(), "Accuracy on the test pixels"
    if curves is None:
        points = pd.read_csv(project / files.CURVES)
        curves = points.assign(
            bands=points.epoch, accuracy=1 - points.train_loss, classifier=points.member.str[:3]
        )
        title = "Cross-validated accuracy" if member.curve else "Accuracy on the training pixels"
    means = (
        pd.DataFrame(training.features[:, : len(wavelengths)], columns=wavelengths)
        .groupby(np.array(classes)[training.labels])
        .mean()
    )
    plot_bands(
        curves, title, means, [wavelengths[n] for n in member.bands if n < len(wavelengths)], path
    )
