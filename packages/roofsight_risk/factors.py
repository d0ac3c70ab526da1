"""The surroundings that make a dwelling's risk greater or smaller."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from roofsight_core.errors import InputError
from roofsight_core.progress import counted, note
from roofsight_geo.crs import Floats
from roofsight_geo.mosaic import Mosaic
from roofsight_risk.buildings import Buildings
from roofsight_risk.fields import distance_to, read_field
from roofsight_risk.profile import Factor, Hazard, Profile
from roofsight_risk.terrain import Terrain

_WORDS = {  # For a value at the low end of the factor's line, and at the high end.
    "water": ("close to water", "far from water"),
    "roads": ("close to a road", "far from a road"),
    "footprint": ("a very small dwelling", "a large building"),
    "elevation": ("on low ground", "on high ground"),
    "slope": ("on flat ground", "on a steep slope"),
    "landslide": ("on stable ground", "prone to landslides"),
    "impervious": ("unpaved surroundings", "paved surroundings"),
    "vegetation": ("little vegetation", "dense vegetation"),
}


@dataclass(frozen=True)
class Effect:
    name: str
    odds: Floats
    """What it multiplies each building's odds of harm by."""
    raising: str
    lowering: str


@dataclass(frozen=True)
class Surroundings:
    layers: Mapping[Factor, Buildings]
    shares: Mapping[Factor, Mosaic]
    full_scales: Mapping[str, float]
    terrain: Terrain | None


def measure_effects(
    buildings: Buildings, around: Surroundings, profile: Profile, hazard: Hazard, derived: bool
) -> list[Effect]:
    """A flood ``derived`` from the terrain has counted the elevation already."""
    lines = {name: line for name, line in profile.hazards[hazard].factors.items() if line}
    for name in {*around.layers, *around.shares} - set(lines):
        note(f"The profile gives --{name} no part in {hazard} risk, so it is left out.")
    effects = []
    for name, line in lines.items():
        if name in around.layers:
            values = distance_to(around.layers[name], buildings.sites, max(*line.points, 1))
        elif name in around.shares:
            values = _share(around.shares[name], buildings, name, around.full_scales.get(name, 1))
        elif name == "footprint":
            values = buildings.sites.area_m2
        elif around.terrain and name == "slope":
            values = around.terrain.slope_deg()
        elif around.terrain and name == "elevation" and not derived:
            values = around.terrain.ground
        else:
            continue
        gaps = int((np.isnan(values) & buildings.sites.placed).sum())
        if gaps and name != "footprint":
            note(f"The {name} factor is unknown, and so left out, for {counted(gaps, 'building')}.")
        odds = list(line.points.values())
        lowering, raising = _WORDS[name][:: 1 if odds[-1] > odds[0] else -1]
        effects.append(Effect(name, np.nan_to_num(line.at(values), nan=1), raising, lowering))
    return effects


def _share(mosaic: Mosaic, buildings: Buildings, name: str, full_scale: float) -> Floats:
    values, _ = read_field(mosaic, buildings, buildings.sites.points)
    # A vegetation index runs down to -1.
    if (odd := values[np.abs(values) > full_scale * 1.001]).size:
        raise InputError(
            f"{mosaic.names[0]} holds {odd[np.abs(odd).argmax()]:g}, and --{name} runs from 0 to "
            f"{full_scale:g}. State its top, as in --full-scale {name}=100 for percentages. "
            "If the value marks a gap, set it as the file's nodata value."
        )
    return values / full_scale
