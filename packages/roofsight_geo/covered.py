"""Read only the footprints that lie where there are rasters."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import shapely
from geopandas import GeoDataFrame, GeoSeries
from pyproj import CRS

from roofsight_geo.crs import LONLAT, reproject
from roofsight_geo.footprints import LONGEST_M, measure_footprints
from roofsight_geo.placement import rows_on
from roofsight_geo.rasters import Rasters

_BATCH_ROWS = 65_536


def on_rasters(geometry: Any, rasters: Rasters) -> Any:
    """Which rows of a GeoSeries touch the imagery or, without any, the heights."""
    corner = reproject(shapely.bounds(np.asarray(geometry.values))[:, :2], geometry.crs, LONLAT)
    # Measuring is the dear part, so what is plainly far off is spared it.
    reach = _reach_deg(rasters)
    boxes = shapely.box(*(corner - reach).T, *(corner + reach).T)
    near = np.unique(rasters.main.layout.boxes.query(boxes)[0])
    footprints = measure_footprints(geometry.iloc[near])
    return np.isin(np.arange(len(geometry)), near[rows_on(rasters.main, footprints, rasters.shift)])


def covered_parquet(path: Path, rasters: Rasters) -> io.BytesIO | Path:
    """A GeoParquet file cut down to the rows on the rasters, without ever holding it whole.

    Row groups that its bounding-box column places elsewhere are not read at all.
    """
    dataset = ds.dataset(path)
    about = json.loads((dataset.schema.metadata or {}).get(b"geo", "{}"))
    column = about.get("columns", {}).get(name := about.get("primary_column"), {})
    if column.get("encoding") != "WKB" or not (stated := column.get("crs", "OGC:CRS84")):
        return path
    crs, kept = CRS.from_user_input(stated), []
    where = _near(column.get("covering", {}).get("bbox"), crs, rasters)
    for batch in dataset.to_batches(
        filter=where, batch_size=_BATCH_ROWS, batch_readahead=1, fragment_readahead=1
    ):
        shapes = shapely.from_wkb(batch[name].to_numpy(zero_copy_only=False), on_invalid="fix")
        kept.append(batch.filter(on_rasters(GeoSeries(shapes, crs=crs), rasters)))
    pq.write_table(pa.Table.from_batches(kept, dataset.schema), content := io.BytesIO())
    return content


def covered_rows(frame: GeoDataFrame, rasters: Rasters) -> GeoDataFrame:
    return frame if frame.crs is None else frame[on_rasters(frame.geometry, rasters)]


def _reach_deg(rasters: Rasters) -> Any:
    """How far east and north a corner of a footprint on the rasters may lie from them."""
    latitude = np.abs(shapely.total_bounds(rasters.main.layout.outlines)[1::2]).max()
    metres = 1.5 * LONGEST_M + np.abs(rasters.shift).max()
    return metres / 110_000 / np.array([np.cos(np.radians(min(latitude, 89))), 1])


def _near(covering: dict[str, list[str]] | None, crs: CRS, rasters: Rasters) -> Any:
    west, south, east, north = shapely.total_bounds(rasters.main.layout.outlines)
    (across, up) = _reach_deg(rasters)
    area = shapely.box(west - across, south - up, east + across, north + up)
    if not covering or not -180 < area.bounds[0] < area.bounds[2] < 180:
        return None
    edge = reproject(shapely.get_coordinates(area.segmentize(0.1)), LONLAT, crs)
    if np.isnan(edge).any():
        return None
    (left, bottom), (right, top) = edge.min(axis=0), edge.max(axis=0)
    box = {side: pc.field(*path) for side, path in covering.items()}
    return (
        (box["xmax"] >= left)
        & (box["xmin"] <= right)
        & (box["ymax"] >= bottom)
        & (box["ymin"] <= top)
    )
