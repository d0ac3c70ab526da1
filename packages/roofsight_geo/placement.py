"""Work out, for all buildings at once, which rasters each chip touches and where."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from roofsight_core.threads import slices
from roofsight_geo.crs import Floats, Ints
from roofsight_geo.footprints import Footprints
from roofsight_geo.mosaic import Mosaic, groups_of

_PANEL_PX = 8192
_BAND_PX = 256
_AT_ONCE = 50_000


@dataclass(frozen=True)
class Placements:
    """Pairs of a building and a raster, by building and then from the last raster to the first."""

    building: Ints
    raster: Ints
    frame: Floats
    """(pairs, 3, 2): the chip's top left corner, then its two sides, in the lattice's pixels."""

    def pairs_of(self, building: int) -> list[int]:
        return list(range(*self.building.searchsorted((building, building + 1))))

    def bounds(self, shrink: Any, corner: Any) -> tuple[Floats, Floats, Floats]:
        """Each frame in coarser pixels from a raster's ``corner``, and its least and greatest."""
        frame = self.frame / shrink[:, None, None]
        frame[:, 0] -= corner / shrink[:, None]
        origin, sides = frame[:, 0], frame[:, 1:]
        low = origin + np.minimum(sides[:, 0], 0) + np.minimum(sides[:, 1], 0)
        return frame, low, origin + np.maximum(sides[:, 0], 0) + np.maximum(sides[:, 1], 0)


def place_chips(mosaic: Mosaic, footprints: Footprints, scale: float) -> Placements:
    def part(rows: slice) -> tuple[Ints, Ints, Floats]:
        building, raster, frame = _place(mosaic, footprints[rows].corners(scale))
        return building + rows.start, raster, frame

    parts = map(part, slices(max(len(footprints), 1), _AT_ONCE))
    return Placements(*map(np.concatenate, zip(*parts, strict=True)))


def rows_on(mosaic: Mosaic, footprints: Footprints, shift: tuple[float, float]) -> Ints:
    """The footprints that touch a raster, once they are shifted."""
    return np.unique(place_chips(mosaic, footprints.shifted(shift), 1.0).building)


def _place(mosaic: Mosaic, corners: Floats) -> tuple[Ints, Ints, Floats]:
    layout = mosaic.layout
    building, raster = layout.boxes.query(shapely.box(*corners.min(1).T, *corners.max(1).T))
    raster %= len(mosaic.rasters)
    order = np.lexsort((-raster, building))
    building, raster = building[order], raster[order]

    pixels = np.empty((len(building), 4, 2))
    for pairs in groups_of(layout.lattice_of[raster]):
        grid = layout.lattices[layout.lattice_of[raster[pairs[0]]]]
        pixels[pairs] = grid.pixels(corners[building[pairs]], mosaic.middle_x[raster[pairs]])

    # Two pixels of slack bring in the neighbour that interpolation reaches into.
    start, end = layout.corner[raster] - 2, layout.corner[raster] + layout.size[raster] + 2
    touch = ((pixels.max(axis=1) > start) & (pixels.min(axis=1) < end)).all(axis=1)
    frame = pixels[touch][:, [0, 1, 3]]
    frame[:, 1:] -= frame[:, :1]
    return building[touch], raster[touch], frame


def reading_order(mosaic: Mosaic, placements: Placements) -> Ints:
    """The placed buildings, in an order that is done with each block before it leaves the cache."""
    buildings, first = np.unique(placements.building, return_index=True)
    raster, frame = placements.raster[first], placements.frame[first]
    x, y = (frame[:, 0] + frame[:, 1:].sum(axis=1) / 2).T
    # A striped file decodes whole rows, so its panel is the whole file.
    panel = np.array([np.inf if r.block[1] > _PANEL_PX else _PANEL_PX for r in mosaic.rasters])
    keys = (x, y // _BAND_PX, np.floor(x / panel[raster]), mosaic.layout.lattice_of[raster])
    return np.asarray(buildings[np.lexsort(keys)])


def touching(
    mosaic: Mosaic, footprints: Footprints, blocks: Mapping[int, Sequence[Sequence[int]]]
) -> Ints:
    """For each footprint, a raster on one of whose ``blocks`` it lies, or -1."""
    result, placements = np.full(len(footprints), -1), place_chips(mosaic, footprints, 1.0)
    for pairs in groups_of(placements.raster):
        if boxes := blocks.get(raster := int(placements.raster[pairs[0]])):
            frame = placements.frame[pairs]
            ring = frame[:, :1] + np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) @ frame[:, 1:]
            rectangles = shapely.polygons(ring - mosaic.layout.corner[raster])
            tree = shapely.STRtree(shapely.box(*np.array(list(boxes)).T))
            result[placements.building[pairs[tree.query(rectangles, "intersects")[0]]]] = raster
    return result
