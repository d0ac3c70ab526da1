"""Fit the planned classifiers."""

import time

import numpy as np

from roofsight_core.files import atomic_folder
from roofsight_core.progress import progress_bar
from roofsight_models.spectral.classifiers import fit_spectral
from roofsight_models.spectral.member import Spectral
from roofsight_models.weights import save_module
from roofsight_pipelines.learning import read_labelled
from roofsight_pipelines.pixel_table import read_sides
from roofsight_pipelines.plan import read_plan
from roofsight_pipelines.project import NETWORKS, Project
from roofsight_pipelines.teaching import write_record

_MOST_PIXELS = 10_000


def run(project: Project) -> None:
    plan, started, curves = read_plan(project, Spectral), time.monotonic(), []
    training = read_sides(project, read_labelled(project))[0].thinned(_MOST_PIXELS)
    with (
        atomic_folder(project / NETWORKS) as folder,
        progress_bar("Fitting", len(plan.members), "models") as bar,
    ):
        for number, member in enumerate(plan.members):
            model = fit_spectral(member, training, sum(map(len, plan.classes.values())))
            save_module(model, folder / f"{number}.safetensors")
            # With no epochs, a curve runs over the number of bands, and its loss is the error rate.
            right = np.mean(model.predict(training.features) == training.labels)
            points = member.curve or {len(member.bands): right}
            curves += [
                {"member": member.title, "epoch": bands, "train_loss": 1 - accuracy}
                for bands, accuracy in points.items()
            ]
            bar.update()
        write_record(project, folder, started, "cpu", curves)
