"""The engine's job for a segmenter: find each building once and whole, as a polygon.

The ground is cut into fixed tiles. A building belongs to the tile that holds the first pixel of its
interior, and that tile looks as far around itself as the building goes. A giant is too large for
that: each tile gives its own part, and the parts are joined at the end.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cv2
import numpy as np
import shapely

from roofsight_geo.burning import trace
from roofsight_geo.crs import LONLAT, Ints, moved
from roofsight_geo.cutter import Cutter
from roofsight_geo.footprints import measure_shapes
from roofsight_geo.ground_grid import GroundGrid
from roofsight_geo.instances import BUILDING, find_interiors, grow, means_by_number
from roofsight_geo.matching import overlaps
from roofsight_geo.mosaic import groups_of
from roofsight_geo.outlines import simplified, without_overlaps
from roofsight_geo.rasters import Rasters
from roofsight_geo.reading import Reader
from roofsight_geo.windows import cut_window
from roofsight_serving.blending import CLASS_STEP, Blender, Stretch, stride_of
from roofsight_serving.damage import DAMAGED, Damage
from roofsight_serving.engine import Execution, Piece, run_shards
from roofsight_serving.manifest import Dwellings, Manifest
from roofsight_serving.runtime import Arrays, Network, joined

SHARD_PIXELS = 3584
_HALOS_PX, _GIANT_PX = (112, 384, 1024), 800
_SHARDS_ACROSS, _PATCHES_ACROSS, _WIDEST_BLOCK_PX = 4, 8, 8192
_OUTLINE, _COVER, _LENGTHS = "outline", "cover", " lengths"
_TILE, _SCORES, _IS_CUT, _IS_PART, _RASTER = "tile", "scores", "is cut", "is part", "raster"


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
    """It goes on beyond the imagery."""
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
        found, cover = self._nothing(), shapely.Polygon()
        for halo in _HALOS_PX:
            if (stretch := blender.stretch(left - halo, top - halo, side + 2 * halo)) is None:
                break
            interiors, boxes = find_interiors(stretch.chances, self.rule.separation)
            if (sorted_out := self._sort_out(interiors, boxes, halo)) is not None:
                cover = self._cover(stretch.seen[halo:-halo, halo:-halo], left, top)
                if sum(map(len, sorted_out)):
                    found = self._traced(stretch, interiors, *sorted_out, (left, top), halo)
                break
        step, outlines = side // _PATCHES_ACROSS, found.pop(_OUTLINE)
        patches = np.argwhere(np.ones((_PATCHES_ACROSS,) * 2)) * step + (left, top)
        return {
            **found,
            **_packed(_OUTLINE, outlines),
            **_packed(_COVER, np.array([cover])),
            _TILE: np.tile(tile, (len(outlines), 1)),
            _RASTER: self._sources(reader, outlines),
            DAMAGED: reader.damage_under(self.grid.squares(patches, step)),
        }

    def _nothing(self) -> Arrays:
        width, flags = 1 + sum(map(len, self.manifest.classes.values())), np.empty(0, bool)
        return {
            _OUTLINE: np.empty(0, object),
            _SCORES: np.empty((0, width)),
            _IS_CUT: flags,
            _IS_PART: flags,
        }

    def _sort_out(self, interiors: Any, boxes: Any, halo: int) -> tuple[Ints, Ints] | None:
        """The interiors that start in the tile, and the giants near it. None to look further."""
        end, reach = len(interiors) - halo, self.rule.separation.reach_px
        near = np.flatnonzero(
            np.bincount(interiors[halo - reach : end + reach, halo - reach : end + reach].ravel())
        )
        near = near[near > 0]
        low, size, room = boxes[near, :2], boxes[near, 2:4], 2 * reach + 2
        is_giant = size.max(axis=1) > _GIANT_PX
        if (~is_giant & ((low < room) | (low + size > len(interiors) - room)).any(axis=1)).any():
            return None
        start = np.column_stack([(interiors[low[:, 1]] == near[:, None]).argmax(axis=1), low[:, 1]])
        return near[~is_giant & ((start >= halo) & (start < end)).all(axis=1)], near[is_giant]

    def _traced(
        self,
        stretch: Stretch,
        interiors: Any,
        own: Ints,
        giants: Ints,
        corner: tuple[int, int],
        halo: int,
    ) -> Arrays:
        """Whole outlines of its own buildings, and the raw parts of giants that lie in the tile."""
        numbers = grow(interiors, stretch.chances, self.rule.separation)
        in_tile = numbers[halo:-halo, halo:-halo]
        parts = (
            trace(in_tile * np.isin(in_tile, giants), self.grid.transform(*corner))
            if len(giants)
            else {}
        )
        numbers *= np.isin(np.arange(numbers.max() + 1), [*own, *giants])[numbers]
        place = self.grid.transform(corner[0] - halo, corner[1] - halo)
        whole = trace(numbers * np.isin(numbers, own) if len(giants) else numbers, place)
        kept = np.array([*whole, *parts], np.int64)
        outlines = np.array([*whole.values(), *parts.values()], object)
        outlines[: len(whole)] = simplified(outlines[: len(whole)], self.grid.pixel_m, self.square)
        scores = [means_by_number(numbers, stretch.chances[..., BUILDING, None])]
        if self.manifest.classes:
            scores.append(means_by_number(numbers, stretch.classes, CLASS_STEP))
        unseen = cv2.dilate((~stretch.seen).view(np.uint8), np.ones((5, 5), np.uint8)) > 0
        flags = {_IS_CUT: np.isin(kept, numbers[unseen]), _IS_PART: np.isin(kept, giants)}
        return {_OUTLINE: outlines, _SCORES: np.hstack(scores)[kept], **flags}

    def _cover(self, seen: Any, left: int, top: int) -> Any:
        place = self.grid.transform(left, top)
        if seen.all():
            return shapely.box(*place @ (0, len(seen)), *place @ (len(seen), 0))
        return trace(seen.astype(np.uint8), place).get(1, shapely.Polygon())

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
    across = max((execution.shard_size or SHARD_PIXELS) // job.tile_px, 1)
    # Shards go down panels, so that the windows that they share are still at hand.
    column, row = (tiles // across).T
    keys = np.column_stack([column // _SHARDS_ACROSS, row, column])
    if any(raster.block[1] > _WIDEST_BLOCK_PX for raster in job.rasters.main.rasters):
        keys = np.column_stack([tiles[:, 1], tiles[:, 0] // across**2])  # Strips are decoded whole.
    shards = [tiles[own] for own in groups_of(np.unique(keys, axis=0, return_inverse=True)[1])]

    patches = shapely.area(flown).sum() / (job.tile_px / _PATCHES_ACROSS * grid.pixel_m) ** 2
    total = min(int(np.ceil(patches)), len(tiles) * _PATCHES_ACROSS**2)
    damage, parts = Damage(job.rasters, total, "plot", execution.most_damage), []
    identity = [job.manifest.hash, job.whites, job.square, np.concatenate(shards).tobytes().hex()]
    with closing(run_shards(job, shards, np.asarray, identity, execution, ("tiles", len))) as done:
        for _, arrays in done:
            damage.add(arrays.pop(DAMAGED))
            parts.append(arrays)
    damage.report()

    whole = joined(parts)
    parts.clear()
    order = np.lexsort(whole[_TILE].T)
    outlines, order = _with_giants(job, _unpacked(_OUTLINE, whole), order, whole[_IS_PART])
    outlines = without_overlaps(outlines)
    is_left = shapely.area(outlines) >= job.rule.separation.least_px * grid.pixel_m**2 / 2
    outlines, order = outlines[is_left], order[is_left]
    scores = whole[_SCORES][order]
    odds = scores[:, 1:].clip(1e-6) ** job.rule.sharpness
    chances, covers = odds / odds.sum(axis=1, keepdims=True).clip(1e-300), _unpacked(_COVER, whole)
    covers = shapely.get_parts(covers[~shapely.is_empty(covers)])
    is_cut, raster = whole[_IS_CUT][order], whole[_RASTER][order]
    return Found(grid, outlines, scores[:, 0], chances, is_cut, raster, covers)


def _with_giants(job: DwellingJob, outlines: Any, order: Ints, is_part: Any) -> tuple[Any, Ints]:
    """Join the giants' parts. Each giant takes the row of its largest part."""
    parts, order = order[is_part[order]], order[~is_part[order]]
    giants = shapely.get_parts(shapely.union_all(outlines[parts], grid_size=job.grid.pixel_m / 64))
    pairs = overlaps(giants, outlines[parts]).sort_values("of_left", kind="stable")
    largest = parts[pairs.groupby("left").right.last().to_numpy(int)]
    giants = simplified(giants, job.grid.pixel_m, job.square)
    return np.concatenate([outlines[order], giants]), np.concatenate([order, largest])


def _packed(name: str, shapes: Any) -> Arrays:
    parts = shapely.to_wkb(shapes)
    lengths = np.array([len(part) for part in parts], np.int64)
    return {name: np.frombuffer(b"".join(parts), np.uint8), name + _LENGTHS: lengths}


def _unpacked(name: str, arrays: Arrays) -> Any:
    """It takes them out of ``arrays``."""
    parts = np.split(arrays.pop(name), arrays.pop(name + _LENGTHS).cumsum())[:-1]
    return shapely.from_wkb(np.array([part.tobytes() for part in parts], object))
