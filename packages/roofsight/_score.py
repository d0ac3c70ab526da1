"""``score`` and ``heights``."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from typing import Unpack

import geopandas as gpd

from roofsight._jobs import check_limits, gated, open_desk
from roofsight._models import resolve_model
from roofsight._options import RasterArguments, parse_rasters
from roofsight_core.errors import GateError, InputError
from roofsight_core.files import StrPath
from roofsight_core.progress import note
from roofsight_geo.inventory import SOURCE, with_columns
from roofsight_geo.layers import Layer, LayerSource
from roofsight_geo.rasters import RasterOptions
from roofsight_serving.cluster import join_cluster
from roofsight_serving.damage import MOST_DAMAGE
from roofsight_serving.devices import CPU
from roofsight_serving.engine import Execution, Local, Runner
from roofsight_serving.fitting import rasters_for, whites_for
from roofsight_serving.roofs import RoofJob, measure_roofs, score_footprints
from roofsight_serving.runtime import load_network


def score(
    model: StrPath,
    *,
    footprints: LayerSource,
    out: StrPath | None = None,
    device: str = "auto",
    precision: str = "auto",
    scheduler: str | None = None,
    accept_drift: bool = False,
    only_covered: bool = False,
    max_damage: float = MOST_DAMAGE,
    shard_size: int | None = None,
    overwrite: bool = False,
    **rasters: Unpack[RasterArguments],
) -> gpd.GeoDataFrame:
    """Return the inventory: the footprints, in their order, with the model's answers.

    With ``out`` it is also written, ``attrs["path"]`` says where, and a job that was cut short
    carries on. ``scheduler`` is the address of a Dask cluster.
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
        layer = desk.read_footprints(footprints, opened, only_covered)
        measured, network = gated(opened, layer, inputs.coarsest_m), starting.result()

        from roofsight_gates.findings import enforce
        from roofsight_gates.inventory import check_inventory
        from roofsight_serving.sampling import check_roofs, has_drifted

        job = RoofJob(opened, inputs.views, whites_for(inputs, opened))
        drifted = has_drifted(check_roofs(manifest, job, measured, network), accept_drift)
        runner: Runner = Local(network)
        if scheduler:
            runner = stack.enter_context(join_cluster(scheduler, bundle, device, precision))
        execution = Execution(runner, desk.workplace, shard_size, max_damage)
        columns = score_footprints(manifest, job, measured, execution, drifted)
        del measured  # A million outlines are better gone before the output is made.
        inventory = with_columns(layer.frame, columns)
        inventory.attrs["arithmetic"] = runner.arithmetic
        enforce(check_inventory(Layer(layer.name, inventory), manifest.classes))
        return desk.written(inventory)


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
