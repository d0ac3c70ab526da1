"""Drop the noisy bands, and plan the classifiers: the paper's ladder, or a search for few bands."""

import numpy as np

from roofsight_core.errors import GateError
from roofsight_core.progress import counted, note
from roofsight_models.spectral.bands import quiet_bands
from roofsight_models.spectral.member import Spectral
from roofsight_models.spectral.search import fewest_bands, paper_members
from roofsight_models.tuning import Tuner
from roofsight_models.workshop import Workshop
from roofsight_pipelines.learning import read_labelled
from roofsight_pipelines.pixel_table import cut_pixels, shared_bands, sides_of
from roofsight_pipelines.presets import SPECTRAL_TRIALS
from roofsight_pipelines.project import Project
from roofsight_pipelines.searching import write_plan


def run(project: Project) -> None:
    params, labelled, bands = project.params, read_labelled(project), shared_bands(project)
    features, rows = cut_pixels(project, labelled.roofs, bands)
    wavelengths, own = np.array(bands.wavelengths), params.spectral
    is_quiet = quiet_bands(sides_of(labelled, features, rows)[0].features[:, : len(wavelengths)])
    if not is_quiet.any():
        raise GateError("No band varies over the labelled pixels. Check the cube.")
    features, wavelengths = features[:, [*is_quiet, *[True] * bands.height]], wavelengths[is_quiet]
    training = sides_of(labelled, features, rows)[0]
    pixels = counted(len(training.labels), "pixel")
    note(f"Choosing from {counted(len(wavelengths), 'clear band')}, on {pixels}.")

    def choose(workshop: Workshop, tuner: Tuner) -> list[Spectral]:
        if params.preset == "paper":
            return paper_members(training, wavelengths, own.angle, params.train.seed)
        trials = SPECTRAL_TRIALS[params.preset]
        return [
            fewest_bands(training, len(wavelengths), own.tolerance, own.max_bands, tuner, trials)
        ]

    cutting = bands.model_dump() | {"wavelengths": wavelengths.tolist()}
    write_plan(project, labelled.classes, choose, lambda members: cutting)
