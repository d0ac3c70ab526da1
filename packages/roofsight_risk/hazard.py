"""How hard a hazard strikes each building: from a raster, one value, or the terrain."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from roofsight_core.errors import InputError
from roofsight_geo.crs import Floats
from roofsight_geo.mosaic import Mosaic
from roofsight_risk.buildings import Buildings
from roofsight_risk.fields import place_probes, read_field
from roofsight_risk.profile import Drainage, Hazard
from roofsight_risk.terrain import Terrain
from roofsight_risk.units import INTENSITIES, split_value


@dataclass(frozen=True)
class Strike:
    values: Floats
    """In the profile's unit, and NaN in a gap."""
    scenario: str
    partly_known: NDArray[np.bool_] | bool = False
    """The building's middle lies in a gap, so the value is only a lower bound."""


def as_value(intensity: object) -> tuple[float, str | None] | None:
    """The number and unit that ``--intensity`` states, or None if it names rasters."""
    if isinstance(intensity, list | tuple) and len(intensity) == 1:
        intensity = intensity[0]
    if isinstance(intensity, int | float | np.number):
        if not np.isfinite(intensity):
            raise InputError(f"--intensity must be a number or a raster, not {intensity}.")
        return float(intensity), None
    if isinstance(intensity, str) and not Path(os.path.expanduser(intensity)).exists():
        return split_value(intensity)
    return None


def uniform(hazard: Hazard, value: float, unit: str | None, count: int, why: str = "") -> Strike:
    scale = INTENSITIES[hazard]
    [value] = scale.convert(np.array([value]), scale.unit(unit, "--intensity"), "--intensity")
    return Strike(
        np.full(count, max(value, scale.plausible[0])), f"{scale.describe(value)} everywhere{why}"
    )


def from_rasters(
    hazard: Hazard, mosaic: Mosaic, buildings: Buildings, units: str | None, gaps_are_dry: bool
) -> Strike:
    """The highest value on each footprint."""
    scale, probes = INTENSITIES[hazard], place_probes(buildings.sites)
    values, holder = read_field(mosaic, buildings, probes.points)
    named = [
        scale.unit(units or r.unit, n) for r, n in zip(mosaic.rasters, mosaic.names, strict=True)
    ]
    for unit in set(named):
        rows = np.isin(holder, [i for i, name in enumerate(named) if name == unit])
        values[rows] = scale.convert(values[rows], unit, mosaic.names[named.index(unit)])
    if gaps_are_dry:
        values[np.isnan(values) & (holder >= 0)] = 0
    scenario = f"{scale.quantity} in {named[0]} from {_name(mosaic)}"
    scenario += ", with its gaps taken as dry" * gaps_are_dry
    return Strike(probes.highest(values), scenario, np.isnan(values[: len(buildings)]))


def from_terrain(
    terrain: Terrain, surge: float | None, rise: float | None, drainage: Drainage
) -> Strike:
    """Flood depth from a surge, from rising streams, or the deeper of both."""
    depths, causes = [], []
    for option, level in (("--surge", surge), ("--river-rise", rise)):
        if level is not None and not 0 <= level <= INTENSITIES["flood"].plausible[1]:
            raise InputError(f"{option} {level:g} is not plausible. Give metres, from 0 to 30.")
    if surge is not None:
        depths.append(terrain.surge_depth(surge))
        causes.append(f"a surge to {surge:g} m")
    if rise is not None or surge is None:
        height = drainage.rise_m if rise is None else rise
        depths.append(terrain.river_depth(height, drainage.catchment_ha))
        causes.append(f"streams rising {height:g} m" + " (assumed)" * (rise is None))
    return Strike(
        np.maximum.reduce(depths), f"{' and '.join(causes)}, over {_name(terrain.mosaic)}"
    )


def _name(mosaic: Mosaic) -> str:
    more = len(mosaic.names) - 1
    return mosaic.names[0] + (f" and {more:,} more" if more else "")
