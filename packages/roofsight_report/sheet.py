"""A sheet of buildings, north up, each with its footprint drawn over the imagery."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from roofsight_geo.cutter import LEAST_SEEN, ChipSpec, cut_chips
from roofsight_geo.footprints import Footprints
from roofsight_geo.mosaic import Mosaic
from roofsight_report.figures import picture

COLUMNS = 6
_VIEW = ChipSpec(size=160, grow=1)


@dataclass(frozen=True)
class View:
    row: int
    pixels: Any
    outline: Any
    span_m: float


def view_buildings(mosaic: Mosaic, footprints: Footprints, whites: Sequence[float]) -> list[View]:
    """Views of those footprints that the imagery shows, in their order."""
    span = np.abs(footprints.axes).sum(axis=1).max(axis=1) * 1.2 + 8
    upright = replace(footprints, axes=span[:, None, None] * np.diag([1.0, -1.0]))
    views = [
        View(row, pixels, footprints.outlines[row], span[row])
        for chips in cut_chips(mosaic, upright, _VIEW, whites)
        for row, pixels, seen in zip(chips.rows, chips.pixels, chips.seen, strict=True)
        if seen >= LEAST_SEEN
    ]
    return sorted(views, key=lambda view: view.row)


def draw_sheet(views: Sequence[View], captions: Sequence[str], title: str, path: Path) -> None:
    rows = max(math.ceil(len(views) / COLUMNS), 1)
    with picture(path, 1.9 * COLUMNS, 2.15 * rows + 0.4) as figure:
        figure.suptitle(title)
        panels = figure.subplots(rows, COLUMNS, squeeze=False).ravel()
        for axes in panels:
            axes.set_axis_off()
        for axes, view, caption in zip(panels, views, captions, strict=False):
            half = view.span_m / 2
            axes.imshow(view.pixels, extent=(-half, half, -half, half))
            for ring in shapely.get_rings(shapely.get_parts(view.outline)):
                axes.plot(*ring.xy, color="yellow", linewidth=1)
            left = -0.9 * half
            axes.plot(
                [left, left + 5], [left, left], color="white", linewidth=3, solid_capstyle="butt"
            )
            axes.set_title(caption, fontsize=8)
