"""What a segmenter found, as an inventory, as a class raster, or beside known footprints."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roofsight_geo import inventory
from roofsight_geo.burning import Stencil
from roofsight_geo.class_raster import NO_DATA, write_class_raster
from roofsight_geo.crs import moved
from roofsight_geo.footprints import Footprints, measure_shapes
from roofsight_geo.grid import block_names
from roofsight_geo.inventory import Status
from roofsight_geo.matching import overlaps
from roofsight_geo.reading import cut_chips
from roofsight_geo.views import View
from roofsight_metrics.detection import BUILDING
from roofsight_serving.dwellings import DwellingJob, Found

CONFIRMED, MISSING, NEW = "confirmed", Status.MISSING.value, "new"
_SHARED, _IN_SIGHT = 0.3, 0.9
_CLOUD_GREY, _CLOUD_SPREAD = 160, 8
_BLOCK_PX = 2048


def as_inventory(job: DwellingJob, found: Found, crs: Any) -> gpd.GeoDataFrame:
    manifest, count = job.manifest, len(found.outlines)
    measured = measure_shapes(found.outlines, found.grid.crs)
    columns = inventory.prediction_columns(manifest.classes, found.chances)
    seen = np.where(found.is_cut, 0.5, 1)
    blocks = pd.Index(block_names(measured.centre, manifest.seen.block_m))
    columns |= {
        inventory.PLAN_AREA: shapely.area(measured.outlines).round(2),
        inventory.OUTLINE_SCORE: found.scores.round(4),
        inventory.STATUS: inventory.statuses(
            np.ones(count, bool), seen, manifest.uncertain(columns)
        ),
        inventory.SOURCE: np.array(job.rasters.names, object)[found.raster],
        inventory.SEEN: blocks.isin(manifest.seen.blocks),
        inventory.MODEL: np.full(count, manifest.label, object),
    }
    texts = dict.fromkeys((inventory.STATUS, inventory.SOURCE, inventory.MODEL), "string")
    shapes = moved(found.outlines, found.grid.crs, crs)
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=crs).astype(texts)


def beside_footprints(job: DwellingJob, found: Found, frame: Any, known: Footprints) -> Any:
    """A row for each known footprint, confirmed or missing, and then one for each new building.

    Either side may fuse or split what the other draws, so overlap decides, and not a pairing.
    """
    rows = as_inventory(job, found, frame.crs)
    shapes = shapely.make_valid(found.grid.from_lonlat(known.polygons()))
    pairs, count = overlaps(shapes, found.outlines), len(frame)
    shown = overlaps(shapes, found.covers)
    in_sight = np.bincount(shown.left, shown.of_left, count) >= _IN_SIGHT
    is_confirmed = np.bincount(pairs.left, pairs.of_left, count) >= _SHARED
    in_sight[in_sight & ~is_confirmed] = ~_under_cloud(job, known[in_sight & ~is_confirmed])
    is_new = np.bincount(pairs.right, pairs.of_right, len(rows)) < _SHARED

    best = pairs.sort_values("of_left", kind="stable").groupby("left").right.last()
    partner = best.reindex(range(count)).where(is_confirmed).fillna(-1).astype(int)
    own = pd.DataFrame(rows.drop(columns="geometry")).reindex(partner).reset_index(drop=True)
    unjudged = np.where(in_sight, MISSING, inventory.statuses(known.usable, np.zeros(count)))
    blocks = pd.Index(block_names(known.centre, job.manifest.seen.block_m))
    own[inventory.STATUS] = own[inventory.STATUS].fillna(pd.Series(unjudged))
    own[inventory.PLAN_AREA] = shapely.area(known.outlines).round(2)
    own[inventory.SEEN], own[inventory.MODEL] = (
        blocks.isin(job.manifest.seen.blocks),
        job.manifest.label,
    )
    own[inventory.MATCH] = (
        pd.Series(MISSING, own.index).where(in_sight).mask(is_confirmed, CONFIRMED)
    )
    # New rows leave the user's columns blank, which must not turn their whole numbers into floats.
    whole = {n: frame[n].convert_dtypes() for n in frame.columns if frame[n].dtype.kind in "iub"}
    listed = inventory.with_columns(frame.assign(**whole), dict(own.items()))
    new = rows[is_new].assign(**{inventory.MATCH: NEW})
    new = new if frame.geometry.name == "geometry" else new.rename_geometry(frame.geometry.name)
    return pd.concat([listed, new], ignore_index=True)


def _under_cloud(job: DwellingJob, footprints: Footprints) -> Any:
    """Bright and featureless: no sign that a building has gone."""
    result, view = (
        np.zeros(len(footprints), bool),
        View(layers="rgb", crop="tight", size=16, grow=1.5),
    )
    rasters = replace(job.rasters, heights=None)
    for chips in cut_chips(rasters, footprints, [view], job.whites, forgiving=True):
        grey = chips.inputs[view.name].mean(axis=-1)
        result[chips.rows] = (grey.min(axis=(1, 2)) > _CLOUD_GREY) & (
            grey.std(axis=(1, 2)) < _CLOUD_SPREAD
        )
    return result


def write_classes(job: DwellingJob, found: Found, out: Path) -> Path:
    """The polygons as pixels: 0 is the ground, and the classes count from 1."""
    names = next(iter(job.manifest.classes.values()), [BUILDING])
    values = (
        found.chances.argmax(axis=1) + 1 if job.manifest.classes else np.ones(len(found.scores))
    )
    stencil = Stencil((found.covers, 0), (found.outlines, values))
    west, south, east, north = np.round(shapely.total_bounds(found.covers) / found.grid.pixel_m)
    left, top, width, height = map(int, (west, -north, east - west, north - south))

    def blocks() -> Iterator[tuple[int, int, Any]]:
        for y in range(0, height, _BLOCK_PX):
            for x in range(0, width, _BLOCK_PX):
                rows, columns = min(_BLOCK_PX, height - y), min(_BLOCK_PX, width - x)
                place = found.grid.transform(left + x, top + y)
                if (drawn := stencil.drawn(place, (rows, columns), NO_DATA)) is not None:
                    yield x, y, drawn[None].astype(np.uint8)

    size = {"width": width, "height": height}
    place = {"crs": found.grid.crs, "transform": found.grid.transform(left, top), **size}
    return write_class_raster(out, place, ["background", *names], blocks())
