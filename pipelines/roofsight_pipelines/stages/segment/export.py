"""Export the chosen segmenter as a bundle's graphs."""

from typing import Any

import numpy as np

from roofsight_core.documents import read_document
from roofsight_geo.instances import pixel_classes
from roofsight_models.segment.checking import find_in_tiles
from roofsight_models.segment.member import Segmenter
from roofsight_models.segment.tiles import TRAINING, VALIDATING
from roofsight_pipelines.exporting import LEAST_AGREEMENT, inputs_of, seen_blocks, write_graphs
from roofsight_pipelines.learning import read_labelled
from roofsight_pipelines.plan import read_plan
from roofsight_pipelines.project import CHIPS, DRAFT_MANIFEST, FUSION, Project
from roofsight_pipelines.tiling import ground_for, load_segmenter, validation_tiles
from roofsight_serving.bundle import write_manifest
from roofsight_serving.manifest import PROBABILITIES, Dwellings, Manifest, Target
from roofsight_serving.runtime import Arrays

_QUANTISED_ON = 8


def run(project: Project) -> None:
    facts, labelled = read_document(project / FUSION / "facts.json"), read_labelled(project)
    views = read_plan(project, Segmenter).members[facts["used"][0]].views
    tiles, dwellings = ground_for(labelled, project / CHIPS).tiles, Dwellings(**facts["dwellings"])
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

    network = load_segmenter(project, facts["used"][0], facts["flips"])
    sample = inputs(tiles.holding(TRAINING, _QUANTISED_ON))
    spec = inputs_of(project, views, dwellings.pixel_m / 2)
    manifest = Manifest(
        name=project.params.name,
        task="segment",
        inputs=spec,
        targets=[
            Target(name=name, classes=classes, promise=facts["promises"][name])
            for name, classes in labelled.classes.items()
        ],
        dwellings=dwellings,
        seen=seen_blocks(project),
        **write_graphs(
            project, "segmenter", network, spec, [PROBABILITIES], sample, inputs(which), is_as_good
        ),
    )
    write_manifest(manifest, project / DRAFT_MANIFEST)
