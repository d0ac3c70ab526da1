"""Each task's part of ``score``, from gated inputs to the written result."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from roofsight._jobs import Desk
from roofsight_core.errors import GateError, InputError
from roofsight_core.files import StrPath, publish, scratch_beside
from roofsight_core.progress import note
from roofsight_gates.drift import check_found
from roofsight_gates.findings import enforce
from roofsight_gates.inventory import check_inventory
from roofsight_geo.footprints import Footprints
from roofsight_geo.ground_grid import grid_over
from roofsight_geo.inventory import MATCH, OUTLINE_SCORE, with_columns
from roofsight_geo.layers import Layer
from roofsight_geo.rasters import Rasters
from roofsight_serving.dwellings import DwellingJob, find_dwellings
from roofsight_serving.engine import Execution
from roofsight_serving.fitting import whites_for
from roofsight_serving.found import as_inventory, beside_footprints, write_classes
from roofsight_serving.manifest import Manifest
from roofsight_serving.pixels import PixelJob, classify_pixels
from roofsight_serving.roofs import roof_job, score_footprints
from roofsight_serving.runtime import Network
from roofsight_serving.sampling import check_cube, check_roofs, has_drifted


@dataclass(frozen=True)
class Order:
    desk: Desk
    manifest: Manifest
    rasters: Rasters
    execution: Execution
    accept_drift: bool


def classify_roofs(order: Order, layer: Layer, known: Footprints, network: Network) -> Any:
    manifest, job = order.manifest, roof_job(order.manifest, order.rasters)
    drifted = has_drifted(check_roofs(manifest, job, known, network), order.accept_drift)
    columns = score_footprints(manifest, job, known, order.execution, drifted)
    inventory = with_columns(layer.frame, columns)
    enforce(check_inventory(Layer(layer.name, inventory), manifest.classes))
    return order.desk.written(inventory)


def classify_cube(order: Order) -> Any:
    if order.desk.out is None:
        raise InputError("Give footprints, or name the class raster to write with out='FILE.tif'.")
    has_drifted(check_cube(order.manifest, order.rasters), order.accept_drift)
    return classify_pixels(PixelJob(order.rasters, order.manifest), order.execution, order.desk.out)


def find_buildings(
    order: Order,
    layer: Layer | None,
    known: Footprints,
    network: Network,
    square: bool,
    class_raster: StrPath | None,
) -> Any:
    manifest, rasters = order.manifest, order.rasters
    assert manifest.dwellings
    grid = grid_over(rasters.main, manifest.dwellings.pixel_m)
    job = DwellingJob(rasters, manifest, whites_for(manifest.inputs, rasters), grid, square)
    found = find_dwellings(job, order.execution)
    network.close()  # The outputs are made in the memory that it held.
    if not len(found.covers):
        raise GateError(
            "The imagery holds no pixel with data. Check its nodata value and its mask."
        )
    if layer:
        inventory = beside_footprints(job, found, layer.frame, known)
        has_drifted(check_found(inventory[MATCH]), order.accept_drift)
    else:
        inventory = as_inventory(job, found, rasters.main.rasters[0].crs)
    if inventory[OUTLINE_SCORE].notna().any():  # Finding no building is an answer too.
        enforce(check_inventory(Layer("The inventory", inventory), manifest.classes))
    with ExitStack() as drafts:  # Neither file appears until both are made.
        if class_raster is not None:
            draft = write_classes(
                job, found, drafts.enter_context(scratch_beside(Path(class_raster)))
            )
        inventory = order.desk.written(inventory)
        if class_raster is not None:
            note(f"Wrote {publish(draft, Path(class_raster))}.")
    return inventory
