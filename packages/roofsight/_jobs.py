"""What ``score`` and ``heights`` share: a job's inputs, its gate and its output."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from roofsight_core.errors import GateError, InputError
from roofsight_core.files import StrPath, check_output_file
from roofsight_geo.class_raster import check_raster_output
from roofsight_geo.covered import covered_parquet, covered_rows
from roofsight_geo.crs import LONLAT
from roofsight_geo.footprints import Footprints, measure_shapes
from roofsight_geo.layer_files import check_layer_output, write_layer
from roofsight_geo.layers import Layer, LayerSource, read_layer
from roofsight_geo.rasters import RasterOptions, Rasters, open_rasters
from roofsight_serving.damage import refuse_damaged_files
from roofsight_serving.shards import workplace_for


@dataclass(frozen=True)
class Desk:
    """A job's place of work."""

    options: RasterOptions
    out: Path | None
    overwrite: bool
    workplace: Path | None

    def open_rasters(self, max_damage: float) -> Rasters:
        cache = self.workplace and self.workplace / "points"
        rasters = open_rasters(self.options, cache, forgiving=True)
        if self.out:
            check_output_file(self.out, self.overwrite, rasters.files)
        refuse_damaged_files(rasters, max_damage)
        return rasters

    def read_footprints(self, source: LayerSource, rasters: Rasters, only_covered: bool) -> Layer:
        crs = self.options.assume_crs
        if only_covered and all(raster.crs for raster in rasters.main.rasters):
            layer = read_layer(source, crs, narrow=partial(covered_parquet, rasters=rasters))
            layer = replace(layer, frame=covered_rows(layer.frame, rasters))
            if layer.frame.empty:
                raise GateError(
                    f"No footprint of {layer.name} overlaps the rasters. "
                    "Check that both are of the same place, and the CRS of each."
                )
        else:
            layer = read_layer(source, crs)
        if self.out and layer.path:
            check_layer_output(self.out, self.overwrite, [layer.path])
        return layer

    def written(self, frame: Any) -> Any:
        if self.out:
            frame.attrs["path"] = str(write_layer(frame, self.out))
        return frame


@contextmanager
def open_desk(
    options: RasterOptions, out: StrPath | None, overwrite: bool, as_raster: bool = False
) -> Iterator[Desk]:
    path = None if out is None else Path(out)
    if path:  # Before points are gridded, which takes a while.
        (check_raster_output if as_raster else check_layer_output)(path, True, [])
    with workplace_for(path) as workplace:
        yield Desk(options, path, overwrite, workplace)


def check_limits(shard_size: int | None, max_damage: float) -> None:
    if shard_size is not None and shard_size < 1:
        raise InputError(f"--shard-size is a whole number above zero, not {shard_size}.")
    if not 0 <= max_damage <= 1:
        raise InputError(f"--max-damage is a share from 0 to 1, such as 0.5, not {max_damage:g}.")


def gated(rasters: Rasters, layer: Layer | None, coarsest_m: float) -> Footprints:
    # Imported here, so that the model starts while Great Expectations loads.
    from roofsight_gates.findings import enforce
    from roofsight_gates.inputs import check_inputs, check_rasters

    if layer is None:
        enforce(check_rasters(rasters, coarsest_m))
        return measure_shapes(np.empty(0, object), LONLAT)
    findings, measured = check_inputs(rasters, layer, coarsest_m)
    enforce(findings)
    assert measured is not None
    return measured
