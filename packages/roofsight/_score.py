"""``score`` and ``heights``."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import geopandas as gpd

from roofsight._jobs import check_limits, gated, open_desk
from roofsight._models import resolve_model
from roofsight._options import RasterArguments, parse_rasters
from roofsight_core.errors import GateError, InputError
from roofsight_core.files import StrPath
from roofsight_core.progress import note
from roofsight_geo.class_raster import check_raster_output
from roofsight_geo.footprints import Footprints
from roofsight_geo.ground_grid import grid_over
from roofsight_geo.inventory import OUTLINE_SCORE, SOURCE, with_columns
from roofsight_geo.layers import Layer, LayerSource
from roofsight_geo.rasters import RasterOptions
from roofsight_serving.cluster import join_cluster
from roofsight_serving.damage import MOST_DAMAGE
from roofsight_serving.devices import CPU
from roofsight_serving.dwellings import DwellingJob, find_dwellings
from roofsight_serving.engine import Execution, Local, Runner
from roofsight_serving.fitting import rasters_for, whites_for
from roofsight_serving.found import as_inventory, beside_footprints, write_classes
from roofsight_serving.manifest import Manifest
from roofsight_serving.roofs import RoofJob, measure_roofs, score_footprints
from roofsight_serving.runtime import load_network


def score(
    model: StrPath,
    *,
    footprints: LayerSource | None = None,
    out: StrPath | None = None,
    device: str = "auto",
    precision: str = "auto",
    scheduler: str | None = None,
    accept_drift: bool = False,
    only_covered: bool = False,
    max_damage: float = MOST_DAMAGE,
    shard_size: int | None = None,
    square: bool = False,
    class_raster: StrPath | None = None,
    overwrite: bool = False,
    **rasters: Unpack[RasterArguments],
) -> gpd.GeoDataFrame:
    """Return the inventory: the footprints, in their order, with the model's answers.

    With ``out`` it is also written, ``attrs["path"]`` says where, and a job that was cut short
    carries on. ``scheduler`` is the address of a Dask cluster.

    A segmenter needs no footprints, and gives a row for each building that it finds: with
    right angles if ``square``, and as pixels too in ``class_raster``.
    """
    options = parse_rasters(RasterOptions, rasters)
    check_limits(shard_size, max_damage)
    with open_desk(options, out, overwrite) as desk, ExitStack() as stack:
        opened, bundle = desk.open_rasters(), resolve_model(model)
        manifest, inputs = bundle.manifest, bundle.manifest.inputs
        starting = stack.enter_context(ThreadPoolExecutor(1)).submit(
            load_network, bundle, CPU if scheduler else device, precision
        )
        opened = rasters_for(inputs, opened, options.bands is not None)
        if inputs.reads_heights and not opened.heights:
            note("No heights were given, so imagery alone judges. The card has that accuracy.")
        _check_task(manifest, footprints is not None, square or class_raster is not None)
        if class_raster is not None:
            check_raster_output(Path(class_raster), overwrite, opened.files)
        layer = (
            None if footprints is None else desk.read_footprints(footprints, opened, only_covered)
        )
        measured, network = gated(opened, layer, inputs.coarsest_m), starting.result()

        from roofsight_gates.findings import enforce
        from roofsight_gates.inventory import check_inventory
        from roofsight_serving.sampling import check_roofs, has_drifted

        runner: Runner = Local(network)
        if scheduler:
            runner = stack.enter_context(join_cluster(scheduler, bundle, device, precision))
        execution = Execution(runner, desk.workplace, shard_size, max_damage)
        whites = whites_for(inputs, opened)
        if manifest.dwellings:
            grid = grid_over(opened.main, manifest.dwellings.pixel_m)
            search = DwellingJob(opened, manifest, whites, grid, square)
            inventory = _segmented(search, execution, layer, measured, class_raster)
        else:
            assert layer
            job = RoofJob(opened, inputs.views, whites)
            drifted = has_drifted(check_roofs(manifest, job, measured, network), accept_drift)
            columns = score_footprints(manifest, job, measured, execution, drifted)
            del measured  # A million outlines are better gone before the output is made.
            inventory = with_columns(layer.frame, columns)
        inventory.attrs["arithmetic"] = runner.arithmetic
        # Finding no building is an answer, where judging none of those given is a fault.
        if not manifest.dwellings or inventory[OUTLINE_SCORE].notna().any():
            name = layer.name if layer else "The inventory"
            enforce(check_inventory(Layer(name, inventory), manifest.classes))
        return desk.written(inventory)


def _check_task(manifest: Manifest, has_footprints: bool, asks_for_outlines: bool) -> None:
    if not manifest.dwellings and not has_footprints:
        raise InputError(
            "This model classifies footprints. Give them with --footprints, or find them first "
            "with a model from `roofsight init --task segment`."
        )
    if not manifest.dwellings and asks_for_outlines:
        raise InputError("--square and --class-raster are for a segmenter. Leave them out.")


def _segmented(
    job: DwellingJob,
    execution: Execution,
    layer: Layer | None,
    known: Footprints,
    class_raster: StrPath | None,
) -> gpd.GeoDataFrame:
    found = find_dwellings(job, execution)
    if not len(found.covers):
        raise GateError(
            "The imagery holds no pixel with data. Check its nodata value and its mask."
        )
    if class_raster is not None:
        note(f"Wrote {write_classes(job, found, Path(class_raster))}.")
    if layer:
        return beside_footprints(job, found, layer.frame, known)
    return as_inventory(job, found, job.rasters.main.rasters[0].crs)


def heights(
    *,
    footprints: LayerSource,
    out: StrPath | None = None,
    only_covered: bool = False,
    max_damage: float = MOST_DAMAGE,
    overwrite: bool = False,
    **rasters: Unpack[RasterArguments],
) -> gpd.GeoDataFrame:
    """Return the footprints with each roof's height, slope and true area. No model is needed."""
    check_limits(None, max_damage)
    with open_desk(parse_rasters(RasterOptions, rasters), out, overwrite) as desk:
        opened = replace(desk.open_rasters(), image=None)
        if not opened.heights:
            raise InputError("Give the heights with --dsm, --ndsm or --points.")
        layer = desk.read_footprints(footprints, opened, only_covered)
        execution = Execution(Local(None), desk.workplace, most_damage=max_damage)
        table = with_columns(layer.frame, measure_roofs(opened, gated(opened, layer, 0), execution))
        if table[SOURCE].isna().all():
            raise GateError(f"No footprint of {layer.name} has heights. Check their nodata value.")
        return desk.written(table)
