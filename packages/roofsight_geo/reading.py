"""The one cutter: every view of every building, for training and for scoring alike."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from roofsight_core.threads import ahead, slices
from roofsight_geo.crs import Floats, Ints
from roofsight_geo.cutter import Cutter, colour_cells
from roofsight_geo.footprints import Footprints
from roofsight_geo.height_cutter import HeightChips, HeightCutter
from roofsight_geo.patches import height_cells
from roofsight_geo.placement import place_chips, reading_order, touching
from roofsight_geo.rasters import HEIGHTS, IMAGE, Rasters
from roofsight_geo.roof_form import FEATURES
from roofsight_geo.views import View, pad

GEOMETRY, HAS_HEIGHTS = "geometry", "has_heights"
_ENOUGH_HEIGHTS = 0.6


@dataclass(frozen=True)
class Chips:
    rows: Ints
    """Which footprints these are."""
    inputs: dict[str, Any]
    """Each view by its name and, beside views of heights, ``geometry`` and ``has_heights``."""
    seen: Floats
    """The share of each footprint that the imagery shows or, with no view of that, the heights."""
    raster: Ints
    """The raster that shows most of it."""
    heights: HeightChips | None


def input_shapes(
    views: Sequence[View], with_margin: bool = False
) -> dict[str, tuple[tuple[int, ...], Any]]:
    """The shape for one building, and the data type, of each of ``Chips.inputs``."""
    shapes: dict[str, Any] = {view.name: (view.shape(with_margin), view.dtype) for view in views}
    if any(view.source == HEIGHTS and view.crop != "window" for view in views):
        shapes |= {GEOMETRY: ((FEATURES,), np.float32), HAS_HEIGHTS: ((), np.float32)}
    return shapes


class Reader:
    """Open rasters and their decoded blocks, shared by all who cut from them."""

    def __init__(
        self,
        rasters: Rasters,
        whites: Sequence[float],
        forgiving: bool = False,
        wavelengths: Sequence[float] = (),
    ) -> None:
        self.rasters, image, heights = rasters, rasters.image, rasters.heights
        self.colours = [colour_cells(image, whites, forgiving)] if image else []
        if rasters.cube:
            self.colours = [rasters.cube.cells(wavelengths, forgiving)]
        self.heights = [
            height_cells(mosaic, heights.units, forgiving)
            for mosaic in rasters.mosaics[len(self.colours) :]
            if heights
        ]

    def close(self) -> None:
        for cells in self.colours + self.heights:
            cells.close()

    def cutter(
        self, footprints: Footprints, views: Sequence[View], with_margin: bool = False
    ) -> Callable[[Ints], Chips]:
        """A function that cuts some rows of ``footprints``, in any thread.

        Views of heights that are missing are zeros. A margin adds surroundings on every side and
        leaves the middle as it is without one.
        """
        rasters, shapes = self.rasters, input_shapes(views, with_margin)
        footprints, cutters, heights = footprints.shifted(rasters.shift), {}, None
        for view in (view for view in views if view.source == IMAGE):
            assert rasters.image
            (frames, filled), side = view.frames(footprints), view.shape(with_margin)[0]
            scale = view.grow * side / view.size
            cutters[view] = Cutter(rasters.image, self.colours[0], frames, side, scale), filled
        if rasters.heights:
            own = [view for view in views if view.source == HEIGHTS]
            heights = HeightCutter(rasters.heights, self.heights, footprints, own, with_margin)

        def cut(rows: Ints) -> Chips:
            inputs, measured = {}, heights.cut(rows) if heights else None
            if measured:
                seen, raster = measured.seen, measured.raster
                # Beside imagery, a glimpse of a roof's heights would mislead more than it helps.
                enough = seen >= (_ENOUGH_HEIGHTS if cutters else 0)
                inputs = measured.views | {
                    GEOMETRY: measured.features,
                    HAS_HEIGHTS: enough.astype(np.float32),
                }
            for view, (cutter, filled) in reversed(cutters.items()):
                inputs[view.name], seen, raster = cutter.cut(rows)
                if view.crop == "padded":
                    pad(inputs[view.name], filled[rows])
            inputs = {
                name: inputs[name] if name in inputs else np.zeros((len(rows), *shape), dtype)
                for name, (shape, dtype) in shapes.items()
            }
            return Chips(rows, inputs, seen, raster, measured)

        return cut

    def damage_under(self, footprints: Footprints) -> Ints:
        """For footprints that were cut: a raster that is damaged there, or -1.

        Rasters are counted through all of ``rasters.mosaics``.
        """
        result, before = np.full(len(footprints), -1), 0
        for mosaic, cells in zip(self.rasters.mosaics, self.colours + self.heights, strict=True):
            if cells.damage:
                found = touching(mosaic, footprints.shifted(self.rasters.shift), cells.damage)
                result = np.where((result < 0) & (found >= 0), found + before, result)
            before += len(mosaic.rasters)
        return result


def cheapest_order(rasters: Rasters, footprints: Footprints) -> Ints:
    """The footprints that touch the imagery or the surface, as they are cheapest to read."""
    order, footprints = np.empty(0, np.int64), footprints.shifted(rasters.shift)
    for mosaic in rasters.mosaics[: bool(rasters.picture) + bool(rasters.heights)]:
        placed = reading_order(mosaic, place_chips(mosaic, footprints, 1.0))
        order = np.concatenate([order, placed[~np.isin(placed, order)]])
    return order


def cut_chips(
    rasters: Rasters,
    footprints: Footprints,
    views: Sequence[View],
    whites: Sequence[float] = (),
    with_margin: bool = False,
    batch: int = 64,
    forgiving: bool = False,
) -> Generator[Chips, None, None]:
    """Yield chips of the footprints that touch a raster, cutting ahead in threads."""
    order = cheapest_order(rasters, footprints)
    with closing(Reader(rasters, whites, forgiving)) as reader:
        cut = reader.cutter(footprints, views, with_margin)
        yield from ahead(cut, (order[rows] for rows in slices(len(order), batch)))
