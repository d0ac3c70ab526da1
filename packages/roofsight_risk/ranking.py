"""Rank zones by how concentrated their high risk is."""

from typing import Any

import numpy as np
import pandas as pd

from roofsight_geo.crs import Floats, Ints
from roofsight_geo.themes import HIGH_RISK
from roofsight_risk.zones import OUTSIDE

_SAFE_NEIGHBOURS = 5
"""Imagined in every zone, so that one weak hut alone does not outrank a village."""


def rank_zones(names: list[str], member: Ints, scores: Floats, index: Floats) -> Any:
    """A row for each zone, in the order of ``names``. One with nothing assessed has no rank."""

    def total(values: Any = None) -> Any:
        return np.bincount(member, values, len(names))

    buildings, assessed, high = total(), total(np.isfinite(scores)), total(scores >= HIGH_RISK)
    known = np.where(assessed > 0, assessed, np.nan)
    table = pd.DataFrame(
        {
            "zone": pd.array(names, dtype="string"),
            "buildings": buildings,
            "not_assessed": (buildings - assessed).astype(int),
            "high_risk": high.astype(int),
            "high_share": (high / known).round(4),
            "mean_risk": (total(np.nan_to_num(scores)) / known).round(2),
        }
    )
    concentration = high / (known + _SAFE_NEIGHBOURS)
    order = np.lexsort((-total(np.nan_to_num(index)) / known, -concentration))
    order = order[((assessed > 0) & (np.array(names) != OUTSIDE))[order]]
    ranks = pd.Series(np.arange(1, len(order) + 1), order, "Int32")
    table.insert(0, "rank", ranks)
    return table
