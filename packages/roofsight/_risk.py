"""``risk`` and ``profile``."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import geopandas as gpd
import numpy as np
import pandas as pd

from roofsight_core.documents import suggest
from roofsight_core.errors import InputError
from roofsight_core.files import StrPath, check_output_file, write_text
from roofsight_core.progress import note
from roofsight_geo.inventory import with_columns
from roofsight_geo.layer_files import check_layer_output, drafted_layer
from roofsight_geo.layers import LayerSource, files_of
from roofsight_geo.styles import zone_style
from roofsight_geo.themes import HAZARDS, RISK
from roofsight_risk.buildings import Buildings, open_buildings, open_checks, words
from roofsight_risk.factors import Surroundings, measure_effects
from roofsight_risk.fields import Paths, open_field
from roofsight_risk.hazard import as_value, from_rasters, from_terrain, uniform
from roofsight_risk.observed import read_damage, validate
from roofsight_risk.pairing import pair
from roofsight_risk.profile import DEFAULT, Factor, Hazard, read_profile
from roofsight_risk.ranking import rank_zones
from roofsight_risk.roofs import MATERIAL, SHAPE, assumed_roofs, no_material, read_roofs
from roofsight_risk.scores import score_dwellings
from roofsight_risk.terrain import Terrain
from roofsight_risk.zones import find_clusters, open_zones

_TOP_ZONES = 10


def risk(
    inventory: LayerSource,
    *,
    hazard: str,
    intensity: float | Paths | None = None,
    units: str | None = None,
    gaps_are_dry: bool = False,
    dtm: Paths | None = None,
    surge: float | None = None,
    river_rise: float | None = None,
    height_units: str | None = None,
    water: LayerSource | None = None,
    roads: LayerSource | None = None,
    landslide: Paths | None = None,
    impervious: Paths | None = None,
    vegetation: Paths | None = None,
    full_scale: Mapping[str, float] | Sequence[str] = (),
    profile: StrPath | None = None,
    material: str | None = None,
    shape: str | None = None,
    assume_material: str | None = None,
    trust_unfamiliar: bool = False,
    zones: LayerSource | None = None,
    zone_column: str | None = None,
    observed: LayerSource | None = None,
    observed_column: str | None = None,
    id_column: str | None = None,
    assume_crs: str | None = None,
    out: StrPath | None = None,
    overwrite: bool = False,
) -> gpd.GeoDataFrame:
    """Return the inventory with each dwelling's risk from 1 to 5: a screening rank, not a loss.

    ``attrs`` holds the ``scenario``, the ``top_zones`` and any ``validation``. With ``out``, it
    also holds the ``path`` of the buildings and the ``zones_path`` of all the ranked zones.
    """
    kind = _hazard(hazard, intensity, units, gaps_are_dry, dtm, surge, river_rise)
    if material and assume_material:
        raise InputError("Give just one of --material and --assume-material.")
    model, value = read_profile(profile), as_value(intensity)
    if value and value[1] and units:
        raise InputError("Give the unit once: in --intensity, or with --units.")
    given: dict[Any, Any] = {
        "intensity": None if value else intensity,
        "dtm": dtm,
        "landslide": landslide,
        "impervious": impervious,
        "vegetation": vegetation,
    }
    fields = {name: open_field(paths, assume_crs) for name, paths in given.items() if paths}
    if out is not None:
        inputs: list[StrPath] = [file for mosaic in fields.values() for file in mosaic.files]
        inputs += files_of(inventory, water, roads, zones, observed, profile)
        for path in (Path(out), zones_path(Path(out))):
            check_layer_output(path, overwrite, inputs)

    buildings = open_buildings(inventory, assume_crs, id_column)
    if assume_material:
        roofs = assumed_roofs(assume_material, buildings, model)
    elif found := read_roofs(buildings, MATERIAL, material, model, trust_unfamiliar):
        roofs = found
    else:
        raise no_material(buildings)
    forms = read_roofs(buildings, SHAPE, shape, model, trust_unfamiliar) if kind == "wind" else None
    areas = open_zones(buildings, zones, zone_column, assume_crs)
    terrain = Terrain(fields.pop("dtm"), buildings, height_units) if dtm else None
    derived = kind == "flood" and intensity is None and terrain is not None
    if value:
        strike = uniform(kind, value[0], value[1] or units, len(buildings))
    elif "intensity" in fields:
        strike = from_rasters(kind, fields.pop("intensity"), buildings, units, gaps_are_dry)
    elif derived and terrain:
        strike = from_terrain(terrain, surge, river_rise, model.drainage)
    else:
        note("No --intensity was given, so the profile's scenario is assumed.")
        assumed = model.hazards[kind].scenario.value
        strike = uniform(kind, assumed, None, len(buildings), " (assumed)")
    lines: dict[Factor, LayerSource | None] = {"water": water, "roads": roads}
    layers = {name: open_buildings(s, assume_crs) for name, s in lines.items() if s is not None}
    around = Surroundings(layers, fields, _full_scales(full_scale, list(fields)), terrain)
    effects = measure_effects(buildings, around, model, kind, derived)
    columns = score_dwellings(
        buildings, roofs.kinds, forms.kinds if forms else None, strike, effects, model, kind
    )

    scores = columns[kind + RISK].to_numpy(float, na_value=np.nan)
    areas = areas or find_clusters(buildings.sites, model.clusters.gap_m, model.clusters.widest_m)
    table = rank_zones(areas.names, areas.member, scores, columns[f"{kind}_index"])
    scenario = strike.scenario + (
        f"; every roof taken as {assume_material}" if assume_material else ""
    )
    scenario += f"; factors: {', '.join(each.name for each in effects)}" if effects else ""
    everywhere = np.zeros(len(buildings), np.int64)
    columns |= {
        f"{kind}_zone": words(areas.names, areas.member),
        f"{kind}_zone_rank": table["rank"].array.take(areas.member),
        f"{kind}_scenario": words([scenario], everywhere),
        f"{kind}_profile": words([model.label], everywhere),
    }
    validation = None
    if observed is not None or observed_column:
        seen = (
            buildings
            if observed is None
            else open_checks(observed, buildings, id_column, assume_crs)
        )
        rows = _partners(seen, buildings, id_column)
        grades = read_damage(seen, observed_column, model)
        validation = validate(np.append(scores, np.nan)[rows], grades, seen.name)

    # An earlier run for this hazard is replaced, not kept beside the new one.
    earlier = [name for name in columns if f"{kind}_profile" in buildings.frame.columns]
    result = with_columns(buildings.frame.drop(columns=earlier, errors="ignore"), columns)
    ranked = gpd.GeoDataFrame(table, geometry=areas.shapes, crs=result.crs)
    ranked = ranked.sort_values("rank", kind="stable", ignore_index=True)
    if out is not None:
        with (
            drafted_layer(result, Path(out)) as first,
            drafted_layer(ranked, zones_path(Path(out)), zone_style()) as second,
        ):
            result.attrs |= {"path": str(first()), "zones_path": str(second())}
    top = pd.DataFrame(ranked[table.columns]).dropna(subset="rank").head(_TOP_ZONES)
    result.attrs |= {
        "scenario": scenario,
        "top_zones": json.loads(top.to_json(orient="records")),
        "validation": validation,
    }
    return result


def zones_path(out: Path) -> Path:
    return out.with_stem(f"{out.stem}-zones")


def _partners(seen: Buildings, buildings: Buildings, id_column: str | None) -> Any:
    return np.arange(len(seen)) if seen is buildings else pair(seen, buildings, id_column).partner


def _hazard(
    hazard: str,
    intensity: object,
    units: str | None,
    gaps_are_dry: bool,
    dtm: object,
    surge: float | None,
    rise: float | None,
) -> Hazard:
    """The hazard's name, once its options are known to fit together."""
    name = hazard.strip().lower()
    if name not in HAZARDS:
        raise InputError(f"'{hazard}' is not a hazard. {suggest(name, list(HAZARDS))}")
    levels = surge is not None or rise is not None
    if name != "flood" and (levels or gaps_are_dry):
        raise InputError("--surge, --river-rise and --gaps-are-dry are for --hazard flood.")
    if levels and (intensity is not None or not dtm):
        raise InputError("--surge and --river-rise need --dtm, and take the place of --intensity.")
    if intensity is None and (units or gaps_are_dry):
        raise InputError("--units and --gaps-are-dry describe --intensity. Give that too.")
    return cast(Hazard, name)


def _full_scales(given: Mapping[str, float] | Sequence[str], names: list[str]) -> dict[str, float]:
    pairs = given.items() if isinstance(given, Mapping) else (t.partition("=")[::2] for t in given)
    scales = {name: float(pd.to_numeric(top, errors="coerce")) for name, top in pairs}
    for name, top in scales.items():
        if name not in names or not top > 0:
            raise InputError(
                "--full-scale takes a given raster's name and its highest possible value, "
                "as in --impervious paved.tif --full-scale impervious=100."
            )
    return scales


def profile(out: StrPath, *, overwrite: bool = False) -> Path:
    """Write the default risk profile, as YAML to edit."""
    check_output_file(Path(out), overwrite, [DEFAULT])
    text = DEFAULT.read_text("utf-8").replace("\nname: default\n", "\n")
    write_text(Path(out), text)
    return Path(out)
