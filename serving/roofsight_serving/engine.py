"""Score footprints: chips stream from the cutter's threads through the network."""

from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd

from roofsight_core.progress import note, progress_bar
from roofsight_geo import inventory
from roofsight_geo.cutter import LEAST_SEEN, cut_chips
from roofsight_geo.footprints import Footprints
from roofsight_geo.grid import block_names
from roofsight_geo.mosaic import Mosaic
from roofsight_serving.manifest import Manifest
from roofsight_serving.runtime import Network


def score_footprints(
    manifest: Manifest,
    network: Network,
    mosaic: Mosaic,
    footprints: Footprints,
    shift: tuple[float, float] = (0, 0),
) -> dict[str, Any]:
    """The inventory's columns, with one row for each footprint."""
    image, count = manifest.inputs.image, len(footprints)
    probabilities = np.full((count, sum(map(len, manifest.classes.values()))), np.nan)
    seen, source = np.zeros(count), np.full(count, None, object)
    names = np.array(mosaic.names, object)
    whites = mosaic.whites(image.white_levels)
    if deep := {w for r, w in zip(mosaic.rasters, whites, strict=True) if not r.is_eight_bit}:
        levels = " or ".join(f"{level:g}" for level in sorted(deep))
        note(f"Reading a pixel value of {levels} as white; --white-level sets another.")

    batches = cut_chips(mosaic, footprints.shifted(shift), image.chip, whites, batch=network.batch)
    with closing(batches), progress_bar("Scoring", count, "buildings") as bar:
        for chips in batches:
            seen[chips.rows] = chips.seen
            if (judged := chips.seen >= LEAST_SEEN).any():
                probabilities[chips.rows[judged]] = network(chips.pixels[judged])
                source[chips.rows[judged]] = names[chips.raster[judged]]
            bar.update(len(chips.rows))
        bar.update(count - bar.n)

    blocks = pd.Index(block_names(footprints.centre, manifest.seen.block_m))
    return inventory.prediction_columns(manifest.classes, probabilities) | {
        inventory.STATUS: inventory.statuses(footprints.usable, seen),
        inventory.SOURCE: pd.array(source, dtype="string"),
        inventory.SEEN: blocks.isin(manifest.seen.blocks),
        inventory.MODEL: np.full(count, manifest.label, object),
    }
