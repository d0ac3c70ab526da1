"""Which of a raster's own pixels a footprint covers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from roofsight_geo.crs import Floats, Ints
from roofsight_geo.footprints import Footprints
from roofsight_geo.mosaic import Mosaic
from roofsight_geo.parts import POINT_M
from roofsight_geo.patches import within
from roofsight_geo.placement import place_chips

_PROBES = (np.argwhere(np.ones((3, 3))) - 1) / 3
_PURE = 7


@dataclass(frozen=True)
class Covered:
    raster: int
    pixels: Ints
    """Columns and rows, some of which may be off the raster."""
    metres: Floats
    """East and north of the footprint's centre."""
    is_pure: bool
    """Else it covers three quarters of no pixel, and these are merely the nearest."""


class Coverage:
    def __init__(self, mosaic: Mosaic, footprints: Footprints) -> None:
        self._footprints, self._placed = footprints, place_chips(mosaic, footprints, 1.0)
        raster = self._placed.raster
        self._frames, low, high = self._placed.bounds(
            np.ones(len(raster)), mosaic.layout.corner[raster]
        )
        self._low, self._high = np.floor(low).astype(int), np.ceil(high).astype(int)

    def of(self, row: int) -> Iterator[Covered]:
        """On each raster that it touches, from the last to the first."""
        outline, axes = self._footprints.outlines[row], self._footprints.axes[row]
        for pair in self._placed.pairs_of(row):
            low, (origin, *sides) = self._low[pair], self._frames[pair]
            pixels: Any = np.argwhere(np.ones((self._high[pair] - low)[::-1], bool))[:, ::-1] + low
            steps = np.linalg.inv(sides) @ axes
            metres = (pixels + 0.5 - origin) @ steps - axes.sum(axis=0) / 2
            held = np.flatnonzero(within(outline, *metres.T))
            probes = metres[held, None] + _PROBES @ steps
            pure = held[within(outline, probes[..., 0], probes[..., 1]).sum(axis=1) >= _PURE]
            if not len(held):
                away = metres - outline.point_on_surface().coords[0]
                held = np.hypot(*away.T).argmin(keepdims=True)
            own = pure if len(pure) else held
            is_point = abs(outline.area / POINT_M**2 - 1) < 0.01  # It vouches for its pixel.
            is_pure = len(pure) > 0 or is_point
            yield Covered(int(self._placed.raster[pair]), pixels[own], metres[own], is_pure)
