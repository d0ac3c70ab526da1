"""A sheet of buildings, north up, each with its footprint drawn over the imagery."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import shapely

from roofsight_geo.cutter import LEAST_SEEN
from roofsight_geo.footprints import Footprints
from roofsight_geo.rasters import Rasters
from roofsight_geo.reading import cut_chips
from roofsight_geo.views import View
from roofsight_report.figures import picture

COLUMNS = 6


@dataclass(frozen=True)
class Sight:
    row: int
    pixels: Any
    outline: Any
    span_m: float


def view_buildings(
    rasters: Rasters, footprints: Footprints, whites: Mapping[str, float], size: int = 160
) -> list[Sight]:
    """Those footprints that the imagery, or else the heights, show, in their order."""
    span = footprints.extents().max(axis=1) * 1.2 + 8
    if rasters.cube:
        span += 4 * rasters.main.rasters[0].resolution_m()
        rasters = replace(rasters, image=rasters.cube.as_image(), cube=None)
    upright = footprints.upright(span[:, None].repeat(2, axis=1))
    view = View(layers="rgb" if rasters.image else "ndsm", crop="tight", size=size, grow=1)
    levels = rasters.image.whites(whites) if rasters.image else []
    rasters = replace(rasters, heights=None) if rasters.image else rasters
    sights = [
        Sight(
            row,
            pixels if rasters.image else pixels[..., 0].astype(float),
            footprints.outlines[row],
            span[row],
        )
        for chips in cut_chips(rasters, upright, [view], levels, forgiving=True)
        for row, pixels, seen in zip(chips.rows, chips.inputs[view.name], chips.seen, strict=True)
        if seen >= LEAST_SEEN
    ]
    return sorted(sights, key=lambda sight: sight.row)


def draw_sheet(views: Sequence[Sight], captions: Sequence[str], title: str, path: Path) -> None:
    rows = max(math.ceil(len(views) / COLUMNS), 1)
    with picture(path, 1.9 * COLUMNS, 2.15 * rows + 0.4) as figure:
        figure.suptitle(title)
        panels = figure.subplots(rows, COLUMNS, squeeze=False).ravel()
        for axes in panels:
            axes.set_axis_off()
        for axes, view, caption in zip(panels, views, captions, strict=False):
            half = view.span_m / 2
            axes.imshow(view.pixels, cmap="gray", extent=(-half, half, -half, half))
            for ring in shapely.get_rings(shapely.get_parts(view.outline)):
                axes.plot(*ring.xy, color="yellow", linewidth=1)
            left = -0.9 * half
            axes.plot(
                [left, left + 5], [left, left], color="white", linewidth=3, solid_capstyle="butt"
            )
            axes.set_title(caption, fontsize=8)
