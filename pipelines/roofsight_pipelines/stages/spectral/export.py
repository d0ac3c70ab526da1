"""Export the chosen classifier as a bundle that reads only its own bands."""

import numpy as np

from roofsight_core.documents import read_record
from roofsight_geo.looks import BRIGHTNESS
from roofsight_geo.spectra import SPECTRA, Bands
from roofsight_models.familiarity import fit_familiarity
from roofsight_pipelines.choice import read_choice
from roofsight_pipelines.exporting import write_draft, write_graphs
from roofsight_pipelines.learning import read_labelled
from roofsight_pipelines.pixel_table import load_spectral, read_sides
from roofsight_pipelines.project import VIEWS, Project
from roofsight_pipelines.surveys import open_survey, read_catalogue
from roofsight_serving.manifest import NOVELTY, PROBABILITIES, Inputs

_MOST_ROWS, _ANY_RESOLUTION_M = 4000, 1000


def run(project: Project) -> None:
    choice, labelled = read_choice(project), read_labelled(project)
    model, table = load_spectral(project, choice.used[0]), read_record(Bands, project / VIEWS)
    sides = [side.thinned(_MOST_ROWS) for side in read_sides(project, labelled)]
    spectra = np.concatenate([side.features for side in sides])[:, model.member.bands]
    labels = np.concatenate([side.labels for side in sides])[:, None]
    reduced = model.describe(spectra)
    trains = np.arange(len(labels)) < len(sides[0].labels)
    model.familiarity = fit_familiarity(reduced, labels, trains, False)
    model.sharpness = choice.sharpness

    wavelengths = [table.wavelengths[n] for n in model.member.bands if n < len(table.wavelengths)]
    height = len(wavelengths) < len(model.member.bands)
    bands = Bands(wavelengths=wavelengths, roof_mask=table.roof_mask, height=height)
    spec = Inputs(
        views=[], white_levels={}, stated_bands={}, coarsest_m=_ANY_RESOLUTION_M, bands=bands
    )
    sample, outputs = {SPECTRA: spectra}, [PROBABILITIES, NOVELTY]
    surveys = read_catalogue(project).labelled.items()
    cubes = filter(None, (open_survey(project, name, each).cube for name, each in surveys))
    bright = round(float(np.median([cube.brightness() for cube in cubes])), 4)
    graphs = write_graphs(project, model, spec, outputs, sample, {}, lambda *_: False)
    own = {
        "looks": {BRIGHTNESS: (bright, 0)},
        "leaves_unclassified": model.member.classifier == "SAM",
    }
    write_draft(project, labelled, spec, **own, **graphs)
