"""``score`` and ``heights``."""

from pathlib import Path
from typing import Any, Unpack

import geopandas as gpd

from roofsight._models import resolve_model
from roofsight._options import RasterArguments, parse_rasters
from roofsight_core.errors import GateError, InputError
from roofsight_core.files import StrPath
from roofsight_core.progress import note
from roofsight_gates.findings import enforce
from roofsight_gates.inputs import check_inputs
from roofsight_gates.inventory import check_inventory
from roofsight_geo.footprints import Footprints
from roofsight_geo.inventory import SOURCE, with_columns
from roofsight_geo.layer_files import check_layer_output, write_layer
from roofsight_geo.layers import Layer, LayerSource, read_layer
from roofsight_geo.rasters import RasterOptions, Rasters, open_rasters
from roofsight_serving.engine import measure_roofs, rasters_for, score_footprints
from roofsight_serving.runtime import load_network


def score(
    model: StrPath,
    *,
    footprints: LayerSource,
    out: StrPath | None = None,
    device: str = "auto",
    overwrite: bool = False,
    **rasters: Unpack[RasterArguments],
) -> gpd.GeoDataFrame:
    """Return the inventory: the footprints, in their order, with the model's answers.

    With ``out`` it is also written, and ``attrs["path"]`` says where.
    """
    layer, opened = _open(footprints, parse_rasters(RasterOptions, rasters), out, overwrite)
    bundle = resolve_model(model)
    manifest, network = bundle.manifest, load_network(bundle, device)
    opened = rasters_for(manifest.inputs, opened)
    for raster in opened.image.rasters if opened.image and not rasters.get("bands") else ():
        if stated := manifest.inputs.stated_bands.get(raster.band_count):
            raise InputError(
                f"The model was trained with --bands {','.join(map(str, stated))} on imagery "
                f"with as many bands as {raster.path}. "
                "Say which are red, green and blue here, with --bands."
            )
    if manifest.inputs.reads_heights and not opened.heights:
        note("No heights were given, so imagery alone judges. The model's card has that accuracy.")
    measured = _gate(opened, layer, manifest.inputs.coarsest_m)
    inventory = with_columns(layer.frame, score_footprints(manifest, network, opened, measured))
    enforce(check_inventory(Layer(layer.name, inventory), manifest.classes))
    return _written(inventory, out)


def heights(
    *,
    footprints: LayerSource,
    out: StrPath | None = None,
    overwrite: bool = False,
    **rasters: Unpack[RasterArguments],
) -> gpd.GeoDataFrame:
    """Return the footprints with each roof's height, slope and true area. No model is needed."""
    layer, opened = _open(footprints, parse_rasters(RasterOptions, rasters), out, overwrite)
    if not opened.heights:
        raise InputError("Give the heights with --dsm, --ndsm or --points.")
    opened = Rasters(None, opened.heights, opened.shift)
    table = with_columns(layer.frame, measure_roofs(opened, _gate(opened, layer, 0)))
    if table[SOURCE].isna().all():
        raise GateError(f"No footprint of {layer.name} has heights. Check their nodata value.")
    return _written(table, out)


def _open(
    footprints: LayerSource, options: RasterOptions, out: StrPath | None, overwrite: bool
) -> tuple[Layer, Rasters]:
    if out is not None:  # Before points are gridded, which takes a while.
        check_layer_output(Path(out), True, [])
    layer, rasters = read_layer(footprints, options.assume_crs), open_rasters(options)
    if out is not None:
        check_layer_output(Path(out), overwrite, [*filter(None, [layer.path]), *rasters.files])
    return layer, rasters


def _gate(rasters: Rasters, layer: Layer, coarsest_m: float) -> Footprints:
    findings, measured = check_inputs(rasters, layer, coarsest_m)
    enforce(findings)
    assert measured is not None
    return measured


def _written(frame: Any, out: StrPath | None) -> Any:
    if out is not None:
        frame.attrs["path"] = str(write_layer(frame, Path(out)))
    return frame
