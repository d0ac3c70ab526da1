"""Describe roofs by a pretrained network, which knows no label and so repeats no mistake."""

from dataclasses import replace
from typing import Any

import numpy as np

from roofsight_core.progress import progress_bar
from roofsight_geo.cutter import LEAST_SEEN
from roofsight_geo.footprints import Footprints
from roofsight_geo.rasters import HEIGHTS, IMAGE, Rasters
from roofsight_geo.reading import GEOMETRY, cut_chips
from roofsight_geo.views import View
from roofsight_models.classify.network import RoofNetwork
from roofsight_models.weights import find_weights
from roofsight_pipelines import presets
from roofsight_pipelines.project import Project

_SIZE = 112


def describe_roofs(project: Project, rasters: Rasters, footprints: Footprints) -> tuple[Any, Any]:
    """The rows that the rasters show, in order, and their features. Heights alone give geometry."""
    rows, parts = [np.zeros(0, np.int64)], []
    if rasters.image:
        params, rasters = project.params, replace(rasters, heights=None)
        backbone = presets.backbones(params.model_copy(update={"preset": "fast"}))[0]
        view = View(
            layers="rgb", crop="tight", size=presets.chosen(params.chips.size, _SIZE), grow=1.15
        )
        network = RoofNetwork(backbone, view, [1], find_weights(backbone, project.weights))
        whites = rasters.main.whites({})
    else:
        view, whites = View(layers="relief", crop="tight", size=16, grow=1), []
    with progress_bar("Looking", len(footprints), "buildings") as bar:
        for chips in cut_chips(rasters, footprints, [view], whites, forgiving=True):
            shown = np.flatnonzero(chips.seen >= LEAST_SEEN)
            rows.append(chips.rows[shown])
            if view.source == IMAGE:
                parts.append(
                    network.frozen_features(chips.inputs[view.name][shown], params.machine.device)
                )
            else:
                parts.append(chips.inputs[GEOMETRY][shown])
            bar.update(len(chips.rows))
    order = np.argsort(every := np.concatenate(rows))
    features = np.concatenate(parts)[order] if parts else np.zeros((0, 1))
    if view.source == HEIGHTS and len(features):
        features = features / features.std(axis=0).clip(0.05)
    return every[order], features
