"""The engine's job for a segmenter: find each building once and whole, as a polygon.

The ground is cut into fixed tiles. A building belongs to the tile that holds the first pixel of its
interior, and that tile looks as far around itself as the building goes.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cv2
import numpy as np
import rasterio.features
import shapely

from roofsight_geo.crs import LONLAT, Ints
from roofsight_geo.cutter import Cutter
from roofsight_geo.footprints import measure_shapes
from roofsight_geo.ground_grid import GroundGrid, moved
from roofsight_geo.instances import BUILDING, find_interiors, grow, means_by_number
from roofsight_geo.mosaic import groups_of
from roofsight_geo.outlines import simplified, trace, without_overlaps
from roofsight_geo.rasters import Rasters
from roofsight_geo.reading import Reader
from roofsight_geo.windows import cut_window
from roofsight_serving.blending import CLASS_STEP, Blender, Stretch, stride_of
from roofsight_serving.damage import DAMAGED, Damage
from roofsight_serving.engine import Execution, Piece, run_shards
from roofsight_serving.manifest import Dwellings, Manifest
from roofsight_serving.runtime import Arrays, Network, joined

SHARD_PIXELS = 3584
_HALOS_PX = (96, 384, 1536)
_SHARDS_ACROSS, _PATCHES_ACROSS = 4, 8
_OUTLINE, _COVER, _LENGTHS = "outline", "cover", " lengths"
_TILE, _SCORES, _IS_CUT, _RASTER = "tile", "scores", "is cut", "raster"


@dataclass(frozen=True)
class Found:
    """Buildings in the metres of ``grid``, from north to south."""

    grid: GroundGrid
    outlines: Any
    scores: Any
    """The mean probability of a building over each outline."""
    chances: Any
    """Of each class, calibrated."""
    is_cut: Any
    """It goes on beyond the imagery, or is too large to follow to its end."""
    raster: Ints
    covers: Any
    """Polygons of the ground that the imagery shows."""


@dataclass(frozen=True)
class DwellingJob:
    rasters: Rasters
    manifest: Manifest
    whites: list[float]
    grid: GroundGrid
    square: bool = False
    forgiving: bool = True

    @property
    def rule(self) -> Dwellings:
        assert self.manifest.dwellings
        return self.manifest.dwellings

    @property
    def tile_px(self) -> int:
        return 2 * stride_of(self.manifest.inputs.views[0].size)

    @contextmanager
    def open(self, network: Network) -> Iterator[Callable[[Ints], list[Piece]]]:
        views = self.manifest.inputs.views
        with closing(Reader(self.rasters, self.whites, self.forgiving)) as reader:
            blender = Blender(network, partial(cut_window, reader, self.grid, views), views[0].size)
            yield lambda tiles: [partial(self._piece, reader, blender, tile) for tile in tiles]

    def _piece(self, reader: Reader, blender: Blender, tile: Ints) -> Arrays:
        side, (left, top) = self.tile_px, (tile * self.tile_px).tolist()
        outlines, scores, is_cut = (
            np.empty(0, object),
            np.empty((0, self._width)),
            np.empty(0, bool),
        )
        cover = shapely.Polygon()
        for halo in _HALOS_PX:
            if (stretch := blender.stretch(left - halo, top - halo, side + 2 * halo)) is None:
                break
            interiors, boxes = find_interiors(stretch.chances, self.rule.separation)
            own, overflows = self._owned(interiors, boxes, halo)
            if not overflows.any() or halo == _HALOS_PX[-1]:
                cover = self._cover(stretch.seen[halo:-halo, halo:-halo], left, top)
                if len(own):
                    corner = (left - halo, top - halo)
                    numbers, outlines, scores, is_cut = self._traced(
                        stretch, interiors, own, corner
                    )
                    is_cut |= np.isin(numbers, own[overflows])
                break
        step = side // _PATCHES_ACROSS
        patches = np.argwhere(np.ones((_PATCHES_ACROSS,) * 2)) * step + (left, top)
        return {
            **_packed(_OUTLINE, outlines),
            **_packed(_COVER, np.array([cover])),
            _TILE: np.tile(tile, (len(outlines), 1)),
            _SCORES: scores,
            _IS_CUT: is_cut,
            _RASTER: self._sources(reader, outlines),
            DAMAGED: reader.damage_under(self.grid.squares(patches, step)),
        }

    @property
    def _width(self) -> int:
        return 1 + sum(map(len, self.manifest.classes.values()))

    def _owned(self, interiors: Any, boxes: Any, halo: int) -> tuple[Ints, Any]:
        """The interiors that start in the tile, and which of them may go on out of sight."""
        end, room = len(interiors) - halo, 2 * self.rule.separation.reach_px + 2
        own = np.flatnonzero((boxes[:, 1] >= halo) & (boxes[:, 1] < end))
        start = (interiors[boxes[own, 1]] == own[:, None]).argmax(axis=1)
        own = own[(start >= halo) & (start < end)]
        low, high = boxes[own, :2], boxes[own, :2] + boxes[own, 2:4]
        return own, ((low < room) | (high > len(interiors) - room)).any(axis=1)

    def _traced(
        self, stretch: Stretch, interiors: Any, own: Ints, corner: tuple[int, int]
    ) -> tuple[Ints, Any, Any, Any]:
        numbers = grow(interiors, stretch.chances, self.rule.separation)
        numbers *= np.isin(np.arange(numbers.max() + 1), own)[numbers]
        traced = trace(numbers, self.grid.transform(*corner))
        kept = np.array(sorted(traced), np.int64)
        outlines = np.array([traced[number] for number in kept], object)
        scores = [means_by_number(numbers, stretch.chances[..., BUILDING, None])]
        if self.manifest.classes:
            scores.append(means_by_number(numbers, stretch.classes, CLASS_STEP))
        unseen = cv2.dilate((~stretch.seen).view(np.uint8), np.ones((5, 5), np.uint8)) > 0
        outlines = simplified(outlines, self.grid.pixel_m, self.square)
        return kept, outlines, np.hstack(scores)[kept], np.isin(kept, numbers[unseen])

    def _cover(self, seen: Any, left: int, top: int) -> Any:
        place = self.grid.transform(left, top)
        if seen.all():
            return shapely.box(*place @ (0, len(seen)), *place @ (len(seen), 0))
        shapes = rasterio.features.shapes(seen.astype(np.uint8), seen.copy(), 4, place)
        return shapely.MultiPolygon([shapely.geometry.shape(shape) for shape, _ in shapes])

    def _sources(self, reader: Reader, outlines: Any) -> Ints:
        if len(self.rasters.main.rasters) == 1 or not len(outlines):
            return np.zeros(len(outlines), np.int64)
        footprints = measure_shapes(outlines, self.grid.crs).shifted(self.rasters.shift)
        cutter = Cutter(self.rasters.main, reader.colours[0], footprints, 32, 1)
        return cutter.cut(np.arange(len(outlines)))[2]


def find_dwellings(job: DwellingJob, execution: Execution, within: Any = None) -> Found:
    """``within`` holds polygons in longitude and latitude, far from which nothing is looked at."""
    job, grid = replace(job, forgiving=execution.most_damage is not None), job.grid
    flown = grid.from_lonlat(job.rasters.main.layout.outlines)
    reach = np.abs(job.rasters.shift).max() + _HALOS_PX[0] * grid.pixel_m * (within is not None)
    ground = flown if within is None else shapely.envelope(moved(within, LONLAT, grid.crs))
    tiles = grid.tiles_over(shapely.buffer(ground, reach) if reach else ground, job.tile_px)
    # Shards go down panels, so that the windows that they share are still at hand.
    column, row = (tiles // max((execution.shard_size or SHARD_PIXELS) // job.tile_px, 1)).T
    keys = np.column_stack([column // _SHARDS_ACROSS, row, column])
    shards = [tiles[own] for own in groups_of(np.unique(keys, axis=0, return_inverse=True)[1])]

    patches = shapely.area(flown).sum() / (job.tile_px / _PATCHES_ACROSS * grid.pixel_m) ** 2
    total = min(int(np.ceil(patches)), len(tiles) * _PATCHES_ACROSS**2)
    damage, parts = Damage(job.rasters, total, "plot", execution.most_damage), []
    identity = [job.manifest.hash, job.whites, job.square, tiles.tobytes().hex()]
    with closing(run_shards(job, shards, np.asarray, identity, execution, ("tiles", len))) as done:
        for _, arrays in done:
            damage.add(arrays.pop(DAMAGED))
            parts.append(arrays)
    damage.report()

    whole = joined(parts)
    order = np.lexsort(whole[_TILE].T)
    outlines = without_overlaps(_unpacked(_OUTLINE, whole)[order])
    is_left = shapely.area(outlines) >= job.rule.separation.least_px * grid.pixel_m**2 / 2
    outlines, order = outlines[is_left], order[is_left]
    scores = whole[_SCORES][order]
    odds = scores[:, 1:].clip(1e-6) ** job.rule.sharpness
    chances, covers = odds / odds.sum(axis=1, keepdims=True).clip(1e-300), _unpacked(_COVER, whole)
    covers = shapely.get_parts(covers[~shapely.is_empty(covers)])
    is_cut, raster = whole[_IS_CUT][order], whole[_RASTER][order]
    return Found(grid, outlines, scores[:, 0], chances, is_cut, raster, covers)


def _packed(name: str, shapes: Any) -> Arrays:
    parts = shapely.to_wkb(shapes)
    lengths = np.array([len(part) for part in parts], np.int64)
    return {name: np.frombuffer(b"".join(parts), np.uint8), name + _LENGTHS: lengths}


def _unpacked(name: str, arrays: Arrays) -> Any:
    parts = np.split(arrays[name], arrays[name + _LENGTHS].cumsum())[:-1]
    return shapely.from_wkb(np.array([part.tobytes() for part in parts], object))
