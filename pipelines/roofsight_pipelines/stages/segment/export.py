"""Export the chosen segmenter as a bundle's graphs."""

from typing import Any

import numpy as np

from roofsight_geo.instances import pixel_classes
from roofsight_models.segment.checking import find_in_tiles
from roofsight_models.segment.member import Segmenter
from roofsight_models.segment.tiles import TRAINING, VALIDATING
from roofsight_pipelines.choice import read_choice
from roofsight_pipelines.exporting import LEAST_AGREEMENT, inputs_of, write_draft, write_graphs
from roofsight_pipelines.learning import read_labelled
from roofsight_pipelines.plan import read_plan
from roofsight_pipelines.project import CHIPS, Project
from roofsight_pipelines.tiling import ground_for, load_segmenter, validation_tiles
from roofsight_serving.manifest import PROBABILITIES
from roofsight_serving.runtime import Arrays

_QUANTISED_ON = 8


def run(project: Project) -> None:
    choice, labelled = read_choice(project), read_labelled(project)
    views = read_plan(project, Segmenter).members[choice.used[0]].views
    tiles, dwellings = ground_for(labelled, project / CHIPS).tiles, choice.dwellings
    assert dwellings
    which = validation_tiles(tiles)

    def inputs(chosen: Any) -> Arrays:
        return {view.name: array[chosen] for view, array in zip(views, tiles.views, strict=True)}

    def is_as_good(faster: Arrays, exact: Arrays) -> bool:
        if not len(which):
            return False
        outputs = [each[PROBABILITIES] for each in (faster, exact)]
        new, old = (pixel_classes(each[tiles.side[which] == VALIDATING]) for each in outputs)
        f1 = [find_in_tiles(tiles, which, each, dwellings.separation).f1 for each in outputs]
        return bool(np.mean(new == old) >= LEAST_AGREEMENT and f1[0] >= f1[1])

    network = load_segmenter(project, choice.used[0], choice.flips)
    sample = inputs(tiles.holding(TRAINING, _QUANTISED_ON))
    spec = inputs_of(project, views, dwellings.pixel_m / 2)
    graphs = write_graphs(
        project, network, spec, [PROBABILITIES], sample, inputs(which), is_as_good
    )
    write_draft(project, labelled, spec, dwellings=dwellings, **graphs)
