"""From a terrain model alone: the ground under each building, its slope, and how deep it floods."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from roofsight_core.errors import InputError
from roofsight_core.progress import note
from roofsight_geo.crs import Floats
from roofsight_geo.height_units import metres_per_unit
from roofsight_geo.mosaic import Mosaic
from roofsight_geo.resampling import Grid, paint, raster_bounds
from roofsight_risk.buildings import Buildings
from roofsight_risk.fields import place_probes, read_field

MOST_CELLS = 6_000_000
_FINEST_M = 2
_AROUND_M = 20_000
_BEYOND_WALLS_M = 3
_PLAUSIBLE_M = (-450, 6000)
_DEEPEST_SEA_M = -9000
_NODATA = -9999.0
_EIGHT = np.ones((3, 3), bool)


@dataclass(frozen=True)
class Terrain:
    mosaic: Mosaic
    buildings: Buildings
    units: str | None

    @cached_property
    def _to_metres(self) -> Floats:
        named = zip(self.mosaic.rasters, self.mosaic.names, strict=True)
        return np.array([metres_per_unit(self.units or r.unit, r.crs, name) for r, name in named])

    @cached_property
    def ground(self) -> Floats:
        """The lowest ground under each building or, where buildings are cut out, beside it."""
        lowest = self._lowest(0)
        if np.isnan(lowest[self.buildings.sites.placed]).any():
            lowest = np.where(np.isnan(lowest), self._lowest(_BEYOND_WALLS_M), lowest)
        self._check(lowest, _PLAUSIBLE_M[0])
        return lowest

    def _lowest(self, beyond_m: float) -> Floats:
        probes = place_probes(self.buildings.sites, beyond_m)
        values, holder = read_field(self.mosaic, self.buildings, probes.points)
        return -probes.highest(-values * self._to_metres[holder])

    def _check(
        self, heights: NDArray[Any], lowest: float, highest: float = _PLAUSIBLE_M[1]
    ) -> None:
        if (odd := heights[(heights < lowest) | (heights > highest)]).size:
            raise InputError(
                f"{self.mosaic.names[0]} holds a height of {odd[np.abs(odd).argmax()]:g} m. If "
                "that marks a gap, set it as the file's nodata value. Or state --height-units."
            )

    @cached_property
    def _surface(self) -> tuple[Grid, NDArray[np.float32]]:
        """The terrain about the buildings as one grid, with the holes inside it filled."""
        sites = self.buildings.sites
        bounds, points = raster_bounds(self.mosaic, sites.local_crs), sites.metres[sites.placed]
        low = np.fmax(np.fmin.reduce(bounds[:, :2]), points.min(axis=0) - _AROUND_M)
        high = np.fmin(np.fmax.reduce(bounds[:, 2:]), points.max(axis=0) + _AROUND_M)
        finest = max(min(raster.resolution_m() for raster in self.mosaic.rasters), _FINEST_M)
        cell = max(finest, math.sqrt(np.prod(high - low) / MOST_CELLS))
        if cell > finest:
            note(f"The terrain is worked on at {cell:.3g} m a cell. A smaller area gives finer.")
        columns, rows = np.ceil((high - low) / cell).clip(2).astype(int).tolist()
        grid = Grid(sites.local_crs, low[0], high[1], cell, (rows, columns))
        heights = np.full((1, rows, columns), np.nan, np.float32)
        for raster, metres in zip(self.mosaic.rasters, self._to_metres, strict=True):
            own = np.full_like(heights, np.nan) if raster.offset else heights
            paint(raster, grid, own, raster.scale * metres)
            if raster.offset:
                np.copyto(heights, own + raster.offset * metres, where=np.isfinite(own))
        surface = heights[0]
        self._check(surface, _DEEPEST_SEA_M, 9000)
        gaps = np.isnan(surface)
        return grid, np.where(_reaches_edge(gaps), np.nan, _filled(surface))

    def slope_deg(self) -> Floats:
        """Of the hillside, over about 10 m, so that walls and ditches do not count."""
        known = np.isfinite(self.ground)
        grid, surface = self._surface
        smooth = ndimage.uniform_filter(_filled(surface), max(round(10 / grid.cell_m), 1))
        slope = np.degrees(np.arctan(np.hypot(*np.gradient(smooth, grid.cell_m))))
        return np.where(known, grid.at(slope, self.buildings.sites.metres), np.nan)

    def surge_depth(self, level_m: float) -> Floats:
        """Still water at that level, wherever it can come in from the edge of the terrain."""
        depth = (level_m - self.ground).clip(0)
        grid, surface = self._surface
        sea = _reaches_edge(~(surface >= level_m))
        # A building's lowest corner may be under water while its middle is not.
        reached = ndimage.maximum_filter(sea, 2 * math.ceil(6 / grid.cell_m) + 1)
        if not (depth > 0).any():
            lowest = np.fmin.reduce(self.ground)
            note(
                f"No building stands below the surge: the lowest is at {lowest:.1f} m. "
                "The level must be in the DTM's own vertical datum."
            )
        return np.where(grid.at(reached, self.buildings.sites.metres) == 0, depth * 0, depth)

    def river_depth(self, rise_m: float, catchment_ha: float) -> Floats:
        """Streams rise by so much, over the ground that drains to them."""
        import pyflwdir  # It compiles itself on first use, which other hazards need not wait for.

        ground = self.ground
        grid, surface = self._surface
        heights = np.nan_to_num(surface, nan=_NODATA)
        flow = pyflwdir.from_dem(heights, _NODATA, transform=grid.transform)
        streams = flow.upstream_area("cell") * grid.cell_m**2 >= catchment_ha * 10_000
        # Where water leaves the terrain before it meets a stream, that outlet is its drainage.
        streams.flat[flow.idxs_pit] = True
        beds = flow.fillnodata(np.where(streams, heights, _NODATA), _NODATA, direction="up")
        beds = _filled(np.where(beds == _NODATA, np.nan, beds))
        # In a hollow, the bed lies above the ground, and the water stands that much deeper.
        return np.asarray((grid.at(beds, self.buildings.sites.metres) + rise_m - ground).clip(0))


def _filled(values: NDArray[Any]) -> NDArray[Any]:
    """With each gap taken from the nearest cell that has a value."""
    gaps = np.isnan(values)
    if not gaps.any():
        return values
    nearest = ndimage.distance_transform_edt(gaps, return_distances=False, return_indices=True)
    return np.asarray(values[*nearest])


def _reaches_edge(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    parts, _ = ndimage.label(np.pad(mask, 1, constant_values=True), _EIGHT)
    return np.asarray(parts == parts[0, 0])[1:-1, 1:-1]
