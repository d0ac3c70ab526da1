"""Share a survey's labelled ground among its buildings, so that it follows them to their side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from roofsight_core.errors import InputError
from roofsight_gates.findings import Finding
from roofsight_geo.crs import LONLAT
from roofsight_geo.ground_grid import moved, utm_around
from roofsight_geo.labelled_ground import WIDEST_GAP_M, around, shared_out, with_margin
from roofsight_geo.layers import Layer, area_of

_CHECK = "The labelled ground is known"


def share_ground(
    survey: str, outlines: Any, unclear: Any, areas: Sequence[Layer]
) -> tuple[Any, Finding]:
    """Each outline's ground as WKB. All shapes are in longitude and latitude."""
    crs = utm_around(shapely.get_coordinates(outlines))
    outlines, unclear = (shapely.make_valid(moved(s, LONLAT, crs)) for s in (outlines, unclear))
    if areas:
        area = shapely.union_all([moved(area_of(layer), LONLAT, crs) for layer in areas])
        shapely.prepare(area)
        if not shapely.intersects(area, outlines).any():
            raise InputError(f"No label lies in the labelled area {areas[0].name}. Check its CRS.")
        area, finding = area.union(with_margin(outlines)), Finding(_CHECK, "passed")
    else:
        area = around(np.concatenate([outlines, unclear]))
        message = (
            f"Survey '{survey}' has no --labelled-area, so it is inferred: the "
            f"{area.area / 1e4:,.1f} ha between outlines under {WIDEST_GAP_M} m apart. A building "
            "there that is not drawn is taught as background. No other ground is taught at all."
        )
        finding = Finding(_CHECK, "warning", message)
    shares = shared_out(area.difference(with_margin(unclear)), outlines)
    return shapely.to_wkb(moved(shares, crs, LONLAT)), finding
