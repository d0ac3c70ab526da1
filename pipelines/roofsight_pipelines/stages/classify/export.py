"""Export the model as a bundle's graphs, with what it takes to know an unfamiliar roof."""

from typing import Any

import numpy as np

from roofsight_geo.looks import summarise_looks
from roofsight_geo.rasters import HEIGHTS, IMAGE
from roofsight_metrics.scores import macro_f1
from roofsight_models.classify.training import UNLABELLED
from roofsight_models.familiarity import fit_familiarity
from roofsight_pipelines.exporting import LEAST_AGREEMENT, inputs_of, write_draft, write_graphs
from roofsight_pipelines.learning import load_array, read_labelled, shown_by_source
from roofsight_pipelines.plan import load_ensemble
from roofsight_pipelines.project import CHIPS, Project
from roofsight_serving.manifest import NOVELTY, PROBABILITIES
from roofsight_serving.runtime import Arrays

_MOST_ROWS, _QUANTISED_ON, _LEAST_TO_COMPARE = 2000, 128, 20


def run(project: Project) -> None:
    labelled, model = read_labelled(project), load_ensemble(project)
    folder, views = project / CHIPS, {view.name: view for view in model.views}
    pictures = [view.name for view in model.views if view.source == IMAGE]
    shuffled = np.random.default_rng(0).permutation(len(labelled.roofs))
    shuffled = shuffled[shown_by_source(folder)[IMAGE if pictures else HEIGHTS][shuffled]]
    train, validation = (
        shuffled[side[shuffled]][:_MOST_ROWS] for side in (labelled.trains, ~labelled.trains)
    )

    def inputs(rows: Any) -> Arrays:
        arrays = {name: load_array(folder, name) for name in model.inputs}
        return {n: (views[n].middle(a) if n in views else a)[rows] for n, a in arrays.items()}

    rows = np.concatenate([train, validation])
    model.familiarity = fit_familiarity(
        model.describe(inputs(rows)), labelled.numbers[rows], labelled.trains[rows], not pictures
    )

    def is_as_good(faster: Arrays, exact: Arrays) -> bool:
        if len(validation) < _LEAST_TO_COMPARE or not np.isfinite(faster[PROBABILITIES]).all():
            return False
        holds = [np.mean((faster[NOVELTY] > 1) == (exact[NOVELTY] > 1)) >= 0.98]
        start = 0
        for truth, names in zip(labelled.numbers.T, labelled.classes.values(), strict=True):
            own, truth = slice(start, start := start + len(names)), truth[validation]
            new, old = (each[PROBABILITIES][:, own].argmax(axis=1) for each in (faster, exact))
            holds.append(np.mean(new == old) >= LEAST_AGREEMENT)
            if (known := truth != UNLABELLED).any():
                f1 = [macro_f1(truth[known], each[known], len(names)) for each in (new, old)]
                holds.append(f1[0] >= f1[1])
        return all(holds)

    # The networks saw no finer detail than their chips held, however fine the imagery was.
    sides_m = load_array(folder, "sides_m")
    chip_m = float(np.median(sides_m)) * min(view.grow / view.size for view in model.views)
    spec, outputs = inputs_of(project, model.views, chip_m), [PROBABILITIES, NOVELTY]
    sample = inputs(train[:_QUANTISED_ON])
    graphs = write_graphs(project, model, spec, outputs, sample, inputs(validation), is_as_good)
    looks = summarise_looks(inputs(train[:400])[pictures[0]]) if pictures else {}
    write_draft(project, labelled, spec, looks=looks, **graphs)
