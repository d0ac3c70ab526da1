"""``totals``."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from roofsight_core.errors import InputError
from roofsight_core.files import (
    StrPath,
    as_list,
    check_output_file,
    publish,
    scratch_beside,
    write_json,
)
from roofsight_geo.layer_files import check_layer_output, write_csv, write_layer
from roofsight_geo.layers import LayerSource, files_of
from roofsight_risk.buildings import open_buildings, open_checks
from roofsight_risk.checked import is_sample
from roofsight_risk.tally import tally
from roofsight_risk.zones import Zones, open_zones

_TABLES = (".csv", ".json")


def totals(
    inventory: LayerSource,
    *,
    zones: LayerSource | None = None,
    zone_column: str | None = None,
    truth: LayerSource | None = None,
    target: str | Sequence[str] = (),
    assume_random: bool = False,
    id_column: str | None = None,
    assume_crs: str | None = None,
    out: StrPath | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Return counts, shares and roof area: a row for each target, zone and class.

    ``attrs["notes"]`` says how far they can be trusted, and ``attrs["path"]`` where they went.
    """
    if out is not None:
        check = check_output_file if Path(out).suffix.lower() in _TABLES else check_layer_output
        check(Path(out), overwrite, files_of(inventory, zones, truth))
    buildings = open_buildings(inventory, assume_crs, id_column)
    areas = open_zones(buildings, zones, zone_column, assume_crs)
    checked = None if truth is None else open_checks(truth, buildings, id_column, assume_crs)
    if assume_random and checked is None:
        raise InputError("--assume-random describes a checked sample. Name that with --truth.")
    listed = not is_sample(buildings)
    table = tally(buildings, areas, checked, as_list(target), assume_random, id_column, listed)
    if out is not None:
        table.attrs["path"] = str(_write(table, areas, buildings.frame.crs, Path(out)))
    return table


def _write(table: Any, zones: Zones | None, crs: Any, out: Path) -> Path:
    if out.suffix.lower() not in _TABLES:
        shapes = dict(zip(zones.names, zones.shapes, strict=True)) if zones else {}
        outlines = np.array([shapes.get(name) for name in table["zone"]], object)
        return write_layer(gpd.GeoDataFrame(table, geometry=outlines, crs=crs), out)
    with scratch_beside(out) as draft:
        if out.suffix.lower() == ".csv":
            write_csv(table, draft)
        else:
            rows = json.loads(table.to_json(orient="records"))
            write_json(draft, {"notes": table.attrs["notes"], "totals": rows})
        return publish(draft, out)
