"""Score footprints: chips stream from the cutter's threads through the network."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from roofsight_core.errors import InputError
from roofsight_core.progress import counted, note, progress_bar
from roofsight_geo import inventory
from roofsight_geo.cutter import LEAST_SEEN
from roofsight_geo.footprints import Footprints
from roofsight_geo.grid import block_names
from roofsight_geo.rasters import HEIGHTS, IMAGE, Rasters
from roofsight_geo.reading import HAS_HEIGHTS, Chips, cut_chips
from roofsight_geo.roof_form import MEASURES
from roofsight_geo.views import View
from roofsight_serving.manifest import Inputs, Manifest
from roofsight_serving.runtime import Network


def rasters_for(inputs: Inputs, rasters: Rasters) -> Rasters:
    """What a model reads of these rasters, provided that they hold what it needs."""
    if inputs.needs == IMAGE and rasters.image is None:
        raise InputError("This model judges imagery. Give it with --image.")
    if inputs.needs == HEIGHTS and rasters.heights is None:
        raise InputError("This model judges heights. Give them with --dsm, --ndsm or --points.")
    return rasters if inputs.needs == IMAGE else replace(rasters, image=None)


def score_footprints(
    manifest: Manifest, network: Network, rasters: Rasters, footprints: Footprints
) -> dict[str, Any]:
    """The inventory's columns, with one row for each footprint."""
    inputs, count = manifest.inputs, len(footprints)
    rasters, whites = rasters_for(inputs, rasters), []
    if image := rasters.image:
        whites = image.whites(inputs.white_levels)
        if deep := {w for r, w in zip(image.rasters, whites, strict=True) if not r.is_eight_bit}:
            levels = " or ".join(f"{level:g}" for level in sorted(deep))
            note(f"Reading a pixel value of {levels} as white; --white-level sets another.")
    probabilities = np.full((count, sum(map(len, manifest.classes.values()))), np.nan)
    lacks_heights = np.zeros(count, bool)

    def judge(chips: Chips, judged: Any) -> None:
        probabilities[chips.rows[judged]] = network(
            {name: a[judged] for name, a in chips.inputs.items()}
        )
        if inputs.reads_heights:
            lacks_heights[chips.rows[judged]] = chips.inputs[HAS_HEIGHTS][judged] == 0

    columns = _survey(rasters, footprints, inputs.views, whites, network.batch, judge)
    if rasters.heights and lacks_heights.any():
        note(
            f"Imagery alone judged {counted(int(lacks_heights.sum()), 'building')} without heights."
        )
    blocks = pd.Index(block_names(footprints.centre, manifest.seen.block_m))
    return {
        **inventory.prediction_columns(manifest.classes, probabilities),
        **columns,
        inventory.SEEN: blocks.isin(manifest.seen.blocks),
        inventory.MODEL: np.full(count, manifest.label, object),
    }


def measure_roofs(rasters: Rasters, footprints: Footprints) -> dict[str, Any]:
    """Each roof's height, slope and true area, with its status. No model is needed."""
    return _survey(replace(rasters, image=None), footprints, [], [], 64, lambda chips, judged: None)


def _survey(
    rasters: Rasters,
    footprints: Footprints,
    views: Sequence[View],
    whites: Sequence[float],
    batch: int,
    judge: Callable[[Chips, Any], None],
) -> dict[str, Any]:
    count, names = len(footprints), np.array(rasters.names, object)
    seen, source = np.zeros(count), np.full(count, None, object)
    measures = np.full((count, len(MEASURES)), np.nan)
    batches = cut_chips(rasters, footprints, views, whites, batch=batch)
    with closing(batches), progress_bar("Scoring", count, "buildings") as bar:
        for chips in batches:
            seen[chips.rows] = chips.seen
            if (judged := chips.seen >= LEAST_SEEN).any():
                judge(chips, judged)
                source[chips.rows[judged]] = names[chips.raster[judged]]
            if chips.heights:
                measured = chips.heights.seen >= LEAST_SEEN
                measures[chips.rows[measured]] = chips.heights.measures[measured]
            bar.update(len(chips.rows))
        bar.update(count - bar.n)
    return (
        dict(zip(MEASURES, measures.clip(0).round(2).T, strict=True)) if rasters.heights else {}
    ) | {
        inventory.STATUS: inventory.statuses(footprints.usable, seen),
        inventory.SOURCE: pd.array(source, dtype="string"),
    }
