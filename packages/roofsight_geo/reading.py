"""The one cutter: every view of every building, for training and for scoring alike."""

from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from roofsight_core.machine import core_count
from roofsight_geo.crs import Floats, Ints
from roofsight_geo.cutter import Cutter, colour_cells
from roofsight_geo.footprints import Footprints
from roofsight_geo.height_cutter import HeightChips, HeightCutter
from roofsight_geo.placement import reading_order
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
    if any(view.source == HEIGHTS for view in views):
        shapes |= {GEOMETRY: ((FEATURES,), np.float32), HAS_HEIGHTS: ((), np.float32)}
    return shapes


def cut_chips(
    rasters: Rasters,
    footprints: Footprints,
    views: Sequence[View],
    whites: Sequence[float] = (),
    with_margin: bool = False,
    batch: int = 64,
) -> Generator[Chips, None, None]:
    """Yield chips in the order that is cheapest to read, cutting ahead in threads.

    Footprints that touch no raster are left out, and views of heights that are missing are zeros.
    A margin adds surroundings on every side and leaves the middle as it is without one.
    """
    footprints, cells, cutters, heights = footprints.shifted(rasters.shift), [], {}, None
    order = np.empty(0, np.int64)
    if pictures := [view for view in views if view.source == IMAGE]:
        assert rasters.image
        cells.append(colour_cells(rasters.image, whites))
        for view in pictures:
            (frames, filled), side = view.frames(footprints), view.shape(with_margin)[0]
            cutters[view] = (
                Cutter(rasters.image, cells[0], frames, side, view.grow * side / view.size),
                filled,
            )
        order = reading_order(rasters.image, cutters[pictures[0]][0].placements)
    if rasters.heights:
        heights = HeightCutter(
            rasters.heights, footprints, [v for v in views if v.source == HEIGHTS], with_margin
        )
        cells += heights.cells
        measured = reading_order(rasters.heights.surface, heights.roofs.placements)
        order = np.concatenate([order, measured[~np.isin(measured, order)]])
    shapes = input_shapes(views, with_margin)

    def cut(rows: Ints) -> Chips:
        inputs, measured = {}, heights.cut(rows) if heights else None
        if measured:
            seen, raster = measured.seen, measured.raster
            # Beside imagery, a glimpse of a roof's heights would mislead more than it helps.
            enough = seen >= (_ENOUGH_HEIGHTS if pictures else 0)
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

    threads = core_count()
    pending: deque[Future[Chips]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for start in range(0, len(order), batch):
            pending.append(pool.submit(cut, order[start : start + batch]))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        for each in cells:
            each.close()
