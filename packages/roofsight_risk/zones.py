"""Put each building in one of the user's zones, or in a cluster of its neighbours."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from roofsight_core.errors import InputError
from roofsight_core.progress import counted, note
from roofsight_geo.crs import Ints, is_in_degrees, moved, reproject, unwrap
from roofsight_geo.layers import LayerSource
from roofsight_geo.sites import Sites
from roofsight_risk.buildings import Buildings, open_buildings

OUTSIDE = "(in no zone)"
_NAME = re.compile(r"name|nom|zone|ward|district|parish|village|adm\d_en", re.IGNORECASE)
_MARGIN_M = 8


@dataclass(frozen=True)
class Zones:
    names: list[str]
    member: Ints
    """Each building's zone."""
    shapes: NDArray[Any]
    """Each zone's outline in the buildings' CRS, or None."""
    path: Path | None = None


def open_zones(
    buildings: Buildings, source: LayerSource | None, column: str | None, assume_crs: str | None
) -> Zones | None:
    """Zones from a layer of polygons or, with ``column`` alone, from the buildings' own column."""
    if source is None:
        if column is None:
            return None
        text = buildings.text(column)
        text = text.reorder_categories(sorted(text.categories))
        names = list(text.categories)
        return _with_outside(names, text.codes.astype(np.int64), [None] * len(names), None)
    layer = open_buildings(source, assume_crs)
    shapes, sites = layer.sites.shapes, buildings.sites
    if np.isnan(layer.sites.area_m2).all():
        raise InputError(f"{layer.name} holds no polygons. Give --zones a layer of areas.")
    labels = pd.Series(_names(layer, column), dtype=object)
    codes, names = pd.factorize(labels.fillna(pd.Series(labels.index + 1).map("zone {}".format)))

    points = reproject(sites.points, sites.crs, layer.frame.crs)
    turns = [points]
    if is_in_degrees(layer.frame.crs) and np.nanmax(shapely.bounds(shapes)) > 180:
        turns.append(unwrap(points, 180.0))
    rows = np.flatnonzero(np.isfinite(points[:, 0]))
    zone, building = np.hstack(
        [shapely.STRtree(shapely.points(p[rows])).query(shapes, "intersects") for p in turns]
    )
    if not len(building):
        raise InputError(
            f"No building of {buildings.name} lies in a zone of {layer.name}. "
            "Check that both cover the same place, and their CRS."
        )
    first, last = np.full(len(sites), len(names)), np.full(len(sites), -1)
    np.minimum.at(first, rows[building], codes[zone])
    np.maximum.at(last, rows[building], codes[zone])
    if shared := int((first < last).sum()):
        note(f"Zones overlap on {counted(shared, 'building')}. Each counts in the first only.")
    parts = pd.Series(shapes).groupby(codes).agg(lambda part: shapely.union_all(part.to_numpy()))
    outlines = moved(parts.to_numpy(), layer.frame.crs, sites.crs)
    return _with_outside(list(names), np.where(last < 0, -1, first), list(outlines), layer.path)


def _names(layer: Buildings, column: str | None) -> Any:
    if column is None:
        text = [c for c in layer.attributes if pd.api.types.is_string_dtype(layer.frame[c].dtype)]
        named = [c for c in layer.attributes if _NAME.search(c)]
        # Of a country's, a province's and a district's name, the last tells most zones apart.
        choices = [c for c in named if c in text] or text or named
        column = max(choices, key=lambda c: len(layer.text(c).categories), default=None)
        column = column or layer.id_column()
        if column and len(layer.attributes) > 1:
            note(f"Zones are named by '{column}'. Choose another with --zone-column.")
    return np.asarray(layer.text(column), object) if column else [None] * len(layer)


def _with_outside(names: list[str], member: Ints, shapes: list[Any], path: Path | None) -> Zones:
    if (member < 0).any():
        member = np.where(member < 0, len(names), member)
        names, shapes = [*names, OUTSIDE], [*shapes, None]
    return Zones(names, member, np.array(shapes, object), path)


def find_clusters(sites: Sites, gap_m: float, widest_m: float) -> Zones:
    """Settlements: buildings on adjoining squares of ``gap_m``. A wide one is cut into blocks."""
    rows = np.flatnonzero(sites.placed)
    points = pd.DataFrame(sites.metres[rows], columns=["x", "y"])
    cells = points // gap_m
    cell = cells.groupby(["x", "y"], sort=False).ngroup().to_numpy()
    pairs = KDTree(cells.drop_duplicates()).query_pairs(1.5, output_type="ndarray")
    settlement = linked(pairs[:, 0], pairs[:, 1], cell.max() + 1)[cell]
    low, high = (points.groupby(settlement).transform(edge) for edge in ("min", "max"))
    span = high - low + 1e-6
    blocks = ((points - low) / span * np.ceil(span / widest_m)).astype(int)
    cluster = blocks.groupby([settlement, "x", "y"], sort=False).ngroup().to_numpy()

    order = np.argsort(cluster, kind="stable")
    twice = np.repeat(order, 2)  # Lines are far cheaper to make than points, but need two ends.
    hulls = shapely.convex_hull(
        shapely.linestrings(points.to_numpy()[twice], indices=cluster[twice])
    )
    outlines = moved(shapely.buffer(hulls, _MARGIN_M, quad_segs=2), sites.local_crs, sites.crs)
    member = np.full(len(sites), -1)
    member[rows] = cluster
    names = [f"cluster {number + 1}" for number in range(len(outlines))]
    return _with_outside(names, member, list(outlines), None)


def linked(left: Ints, right: Ints, count: int) -> Ints:
    """Number the groups into which pairs join ``count`` things."""
    graph = coo_array((np.ones(len(left), bool), (left, right)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)
