"""``score``."""

from pathlib import Path

import geopandas as gpd

from roofsight._models import resolve_model
from roofsight._options import Numbers, Rasters, parse_bands, parse_shift
from roofsight_core.files import StrPath
from roofsight_gates.findings import enforce
from roofsight_gates.inputs import check_inputs
from roofsight_gates.inventory import check_inventory
from roofsight_geo.inventory import with_columns
from roofsight_geo.layer_files import check_layer_output, write_layer
from roofsight_geo.layers import Layer, LayerSource, read_layer
from roofsight_geo.mosaic import open_mosaic
from roofsight_serving.engine import score_footprints
from roofsight_serving.runtime import load_network


def score(
    model: StrPath,
    *,
    footprints: LayerSource,
    image: Rasters,
    out: StrPath | None = None,
    device: str = "auto",
    overwrite: bool = False,
    assume_crs: str | None = None,
    shift: Numbers | None = None,
    bands: Numbers | None = None,
    white_level: float | None = None,
) -> gpd.GeoDataFrame:
    """Return the inventory: the footprints, in their order, with the model's answers.

    With ``out`` it is also written, and ``attrs["path"]`` says where.
    """
    metres = parse_shift(shift)
    layer = read_layer(footprints, assume_crs)
    mosaic = open_mosaic(image, assume_crs, parse_bands(bands), white_level)
    if out is not None:
        check_layer_output(Path(out), overwrite, [*filter(None, [layer.path]), *mosaic.files])
    bundle = resolve_model(model)
    manifest, network = bundle.manifest, load_network(bundle, device)
    findings, measured = check_inputs(mosaic, layer, metres, manifest.inputs.image.coarsest_m)
    enforce(findings)
    assert measured is not None

    inventory = with_columns(
        layer.frame, score_footprints(manifest, network, mosaic, measured, metres)
    )
    enforce(check_inventory(Layer(layer.name, inventory), manifest.classes))
    if out is not None:
        inventory.attrs["path"] = str(write_layer(inventory, Path(out)))
    return inventory
