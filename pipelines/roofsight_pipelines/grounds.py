"""Share a survey's labelled ground among its buildings, so that it follows them to their side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from roofsight_core.errors import InputError
from roofsight_gates.findings import Finding
from roofsight_geo.crs import LONLAT, moved
from roofsight_geo.ground_grid import utm_around
from roofsight_geo.labelled_ground import WIDEST_GAP_M, around, shared_out, with_margin

_CHECK = "The labelled ground is known"


def share_ground(
    survey: str, roofs: Any, unclear: Any, areas: Sequence[Any]
) -> tuple[Any, Finding]:
    """Each roof's ground as WKB. All shapes are in longitude and latitude."""
    crs = utm_around(shapely.get_coordinates(roofs.geometry))
    outlines, unclear, areas = (
        shapely.make_valid(moved(np.array(each, object), LONLAT, crs))
        for each in (roofs.geometry, unclear, areas)
    )
    for stated in areas:
        shapely.prepare(stated)
        if not shapely.intersects(stated, outlines).any() and len(areas) == 1:
            raise InputError(
                f"No label of survey '{survey}' is in its labelled area. Check its CRS."
            )
    area, finding = shapely.union_all([*areas, with_margin(outlines)]), Finding(_CHECK, "passed")
    if not roofs.has_area.all():
        others = unclear[: 0 if len(areas) else None]
        inferred = around(np.concatenate([outlines[~roofs.has_area], others]))
        area = area.union(inferred)
        message = (
            f"Survey '{survey}' has labels with no --labelled-area. It is inferred: "
            f"{inferred.area / 1e4:,.1f} ha between outlines under {WIDEST_GAP_M} m apart. "
            "A building there that is not drawn is taught as background. No other ground is taught."
        )
        finding = Finding(_CHECK, "warning", message)
    shares = shared_out(area.difference(with_margin(unclear)), outlines)
    return shapely.to_wkb(moved(shares, crs, LONLAT)), finding
