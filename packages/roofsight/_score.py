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
from roofsight_geo.inventory import SOURCE, with_columns
from roofsight_geo.layers import LayerSource
from roofsight_geo.rasters import IMAGE, RasterOptions
from roofsight_serving.cluster import join_cluster
from roofsight_serving.damage import MOST_DAMAGE
from roofsight_serving.devices import CPU
from roofsight_serving.engine import Execution, Local, Runner
from roofsight_serving.fitting import rasters_for
from roofsight_serving.manifest import Manifest
from roofsight_serving.roofs import measure_roofs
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

    A spectral model with no footprints writes a class raster, and returns each class's pixels.
    """
    options = parse_rasters(RasterOptions, rasters)
    check_limits(shard_size, max_damage)
    as_raster = bool(options.cube) and footprints is None
    with open_desk(options, out, overwrite, as_raster) as desk, ExitStack() as stack:
        opened, bundle = desk.open_rasters(max_damage), resolve_model(model)
        manifest, inputs = bundle.manifest, bundle.manifest.inputs
        starting = stack.enter_context(ThreadPoolExecutor(1)).submit(
            load_network, bundle, CPU if scheduler else device, precision
        )
        opened = rasters_for(inputs, opened, options.bands is not None)
        if inputs.needs == IMAGE and inputs.reads_heights and not opened.heights:
            note("No heights were given, so imagery alone judges. The card has that accuracy.")
        _check_task(manifest, footprints is not None, square or class_raster is not None)
        if class_raster is not None:
            check_raster_output(Path(class_raster), overwrite, opened.files)
        layer = (
            None if footprints is None else desk.read_footprints(footprints, opened, only_covered)
        )
        known, network = gated(opened, layer, inputs.coarsest_m), starting.result()

        from roofsight._tasks import Order, classify_cube, classify_roofs, find_buildings

        runner: Runner = Local(network)
        if scheduler:
            runner = stack.enter_context(join_cluster(scheduler, bundle, device, precision))
        execution = Execution(runner, desk.workplace, shard_size, max_damage)
        order = Order(desk, manifest, opened, execution, accept_drift)
        if manifest.dwellings:
            result = find_buildings(order, layer, known, network, square, class_raster)
        else:
            result = classify_roofs(order, layer, known, network) if layer else classify_cube(order)
        result.attrs["arithmetic"] = runner.arithmetic
        return result


def _check_task(manifest: Manifest, has_footprints: bool, asks_for_outlines: bool) -> None:
    if manifest.task == "classify" and not has_footprints:
        raise InputError(
            "This model classifies footprints. Give them with --footprints, or find them first "
            "with a model from `roofsight init --task segment`."
        )
    if not manifest.dwellings and asks_for_outlines:
        raise InputError("--square and --class-raster are for a segmenter. Leave them out.")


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
        opened = replace(desk.open_rasters(max_damage), image=None, cube=None)
        if not opened.heights:
            raise InputError("Give the heights with --dsm, --ndsm or --points.")
        layer = desk.read_footprints(footprints, opened, only_covered)
        execution = Execution(Local(None), desk.workplace, most_damage=max_damage)
        table = with_columns(layer.frame, measure_roofs(opened, gated(opened, layer, 0), execution))
        if table[SOURCE].isna().all():
            raise GateError(f"No footprint of {layer.name} has heights. Check their nodata value.")
        return desk.written(table)
