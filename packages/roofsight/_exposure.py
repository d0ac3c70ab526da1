"""``exposure``."""

from pathlib import Path

import numpy as np
import pandas as pd

from roofsight_core.errors import InputError
from roofsight_core.files import StrPath, check_output_file, publish, scratch_beside
from roofsight_core.progress import note
from roofsight_geo.layer_files import write_csv
from roofsight_geo.layers import LayerSource, files_of
from roofsight_risk.buildings import open_buildings
from roofsight_risk.openquake import MODEL, TABLE, describe_assets, list_assets
from roofsight_risk.profile import read_profile
from roofsight_risk.roofs import MATERIAL, SHAPE, read_roofs
from roofsight_risk.zones import open_zones


def exposure(
    inventory: LayerSource,
    *,
    profile: StrPath | None = None,
    material: str | None = None,
    shape: str | None = None,
    roofs_only: bool = False,
    trust_unfamiliar: bool = False,
    cost_per_m2: float | None = None,
    currency: str = "USD",
    zones: LayerSource | None = None,
    zone_column: str | None = None,
    id_column: str | None = None,
    assume_crs: str | None = None,
    out: StrPath | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Return OpenQuake's table of assets. With ``out``, write its CSV and XML in that folder."""
    if cost_per_m2 is not None and not 0 < cost_per_m2 < np.inf:
        raise InputError(f"--cost-per-m2 must be above 0, not {cost_per_m2:g}.")
    if out is not None:
        if Path(out).is_file():
            raise InputError(f"{out} is a file. Give --out a folder.")
        for name in (TABLE, MODEL):
            if (Path(out) / name).exists():
                check_output_file(Path(out) / name, overwrite, files_of(inventory, zones, profile))
    model, buildings = read_profile(profile), open_buildings(inventory, assume_crs, id_column)
    if cost_per_m2 is not None and np.isnan(buildings.sites.area_m2).all():
        raise InputError(
            f"{buildings.name} has no outlines, so --cost-per-m2 has no area to price."
        )
    roofs, forms = (
        reading.kinds
        if (reading := read_roofs(buildings, *each, model, trust_unfamiliar))
        else None
        for each in ((MATERIAL, material), (SHAPE, shape))
    )
    if not roofs:
        note(f"No column of {buildings.name} gives the roof's material. Name one with --material.")
    areas = open_zones(buildings, zones, zone_column, assume_crs)
    assets = list_assets(
        buildings, roofs, forms, model, areas, id_column, not roofs_only, cost_per_m2
    )
    if out is not None:
        with scratch_beside(Path(out) / MODEL) as draft:
            write_csv(assets, draft.with_name(TABLE))
            describe_assets(assets, TABLE, currency, draft)
            if (table := publish(draft.with_name(TABLE), Path(out) / TABLE)).name != TABLE:
                describe_assets(assets, table.name, currency, draft)
            assets.attrs["path"] = str(publish(draft, Path(out) / MODEL))
    return assets
