"""Work out, for all buildings at once, which rasters each chip touches and where."""

from dataclasses import dataclass

import numpy as np
import shapely

from roofsight_geo.crs import Floats, Ints
from roofsight_geo.footprints import Footprints
from roofsight_geo.mosaic import Mosaic

_PANEL_PX = 8192
_BAND_PX = 256


@dataclass(frozen=True)
class Placements:
    """Pairs of a building and a raster, by building and then from the last raster to the first."""

    building: Ints
    raster: Ints
    frame: Floats
    """(pairs, 3, 2): the chip's top left corner, then its two sides, in the lattice's pixels."""

    def pairs_of(self, building: int) -> list[int]:
        return list(range(*np.searchsorted(self.building, (building, building + 1))))


def place_chips(mosaic: Mosaic, footprints: Footprints, scale: float) -> Placements:
    layout = mosaic.layout
    # The outlines are only a filter, so they get slack for edges that curve in degrees.
    west, south, east, north = shapely.bounds(layout.outlines).T
    slack = 0.01 * np.maximum(east - west, north - south) + 1e-5
    turns = np.repeat([0.0, -360.0, 360.0], len(west))
    west, south, east, north, slack = (np.tile(v, 3) for v in (west, south, east, north, slack))
    tree = shapely.STRtree(
        shapely.box(west + turns - slack, south - slack, east + turns + slack, north + slack)
    )
    building, raster = tree.query(footprints.rectangles(scale))
    raster %= len(mosaic.rasters)
    order = np.lexsort((-raster, building))
    building, raster = building[order], raster[order]

    corners = footprints.corners(scale)
    own_x = np.array([r.transform.c + r.transform.a * r.width / 2 for r in mosaic.rasters])
    pixels = np.empty((len(building), 4, 2))
    lattice = layout.lattice_of[raster]
    by_lattice = np.argsort(lattice, kind="stable")
    for pairs in np.split(by_lattice, np.flatnonzero(np.diff(lattice[by_lattice])) + 1):
        if len(pairs):
            grid = layout.lattices[lattice[pairs[0]]]
            pixels[pairs] = grid.pixels(corners[building[pairs]], own_x[raster[pairs]])

    # Two pixels of slack bring in the neighbour that interpolation reaches into.
    start, end = layout.corner[raster] - 2, layout.corner[raster] + layout.size[raster] + 2
    touch = ((pixels.max(axis=1) > start) & (pixels.min(axis=1) < end)).all(axis=1)
    frame = pixels[touch][:, [0, 1, 3]]
    frame[:, 1:] -= frame[:, :1]
    return Placements(building[touch], raster[touch], frame)


def reading_order(mosaic: Mosaic, placements: Placements) -> Ints:
    """The placed buildings, in an order that is done with each block before it leaves the cache."""
    buildings, first = np.unique(placements.building, return_index=True)
    raster, frame = placements.raster[first], placements.frame[first]
    x, y = (frame[:, 0] + frame[:, 1:].sum(axis=1) / 2).T
    # A striped file decodes whole rows, so its panel is the whole file.
    panel = np.array([np.inf if r.block[1] > _PANEL_PX else _PANEL_PX for r in mosaic.rasters])
    keys = (x, y // _BAND_PX, np.floor(x / panel[raster]), mosaic.layout.lattice_of[raster])
    return np.asarray(buildings[np.lexsort(keys)])
