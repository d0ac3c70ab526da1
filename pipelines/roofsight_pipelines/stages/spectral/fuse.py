"""Choose the classifier on the validation side, and calibrate it there."""

import time

import numpy as np
import pandas as pd
from scipy.special import softmax

from roofsight_core.files import atomic_folder
from roofsight_metrics.calibration import fit_weights, promise
from roofsight_models.spectral.member import Spectral
from roofsight_pipelines.choice import write_choice
from roofsight_pipelines.learning import read_labelled
from roofsight_pipelines.pixel_table import load_spectral, read_sides
from roofsight_pipelines.plan import read_plan
from roofsight_pipelines.project import FUSION, Project


def run(project: Project) -> None:
    plan, started = read_plan(project, Spectral), time.monotonic()
    held = read_sides(project, read_labelled(project))[1]
    models = [load_spectral(project, number) for number in range(len(plan.members))]
    hits = np.array([model.predict(held.features) == held.labels for model in models])
    chosen = int(hits.sum(axis=1).argmax())
    # Each roof is answered by the model that the other roofs choose, so that no luck counts.
    roof, logits = pd.factorize(held.groups)[0], models[chosen].scores(held.features)
    for fold in np.unique(roof % 5):
        other = models[hits[:, roof % 5 != fold].sum(axis=1).argmax()]
        logits[roof % 5 == fold] = other.scores(held.features[roof % 5 == fold])
    sharpness = float(fit_weights([logits], held.labels)[0][0])
    chances = softmax(logits * sharpness, axis=1) if len(logits) else logits
    by_roof = pd.DataFrame(chances).groupby(roof).mean().to_numpy()
    right = by_roof.argmax(axis=1) == held.labels[np.unique(roof, return_index=True)[1]]
    made = promise(by_roof.max(axis=1), right, project.params.calibration.accuracy)
    with atomic_folder(project / FUSION) as folder:
        write_choice(
            folder,
            started,
            used=[chosen],
            chosen={target: [plan.members[chosen].title] for target in plan.classes},
            promises={target: [made] for target in plan.classes},
            sharpness=sharpness,
        )
