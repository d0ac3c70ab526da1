"""Give outlines to labels that have none: rows of a table by their id, points by their place."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from roofsight_core.errors import InputError
from roofsight_core.progress import counted, note
from roofsight_geo.crs import LONLAT, Floats, Ints, moved, reproject
from roofsight_geo.ids import ids_of, rows_by_id, shared_id_column
from roofsight_geo.layers import Layer, require_placed
from roofsight_geo.matching import first_copies, only
from roofsight_geo.sites import Sites, locate

_GPS_ERROR_M = 10
SAME_SPOT_M = 0.05
_POINTS = (0, 4)


def is_table(layer: Layer) -> bool:
    return len(layer.frame) > 0 and bool(layer.frame.geometry.isna().all())


def lacks_outlines(layer: Layer) -> bool:
    return is_table(layer) or bool(_is_point(layer).any())


def on_footprints(
    labels: Layer, footprints: Layer, id_column: str | None, carried: Iterable[str | None] = ()
) -> Layer:
    """The labels with their buildings' outlines, or with no shape where none is clearly theirs.

    They also take those ``carried`` columns of the footprints that they lack, and their ids.
    """
    require_placed(footprints)
    key = id_column or (shared_id_column(labels, footprints) if is_table(labels) else None)
    if is_table(labels) and key is None:
        raise InputError(
            f"{labels.name} has no geometry, so its rows are joined to {footprints.name} by an id. "
            "Say which: --id-column, or labels.id_column in a project's params.yaml. "
            f"It has: {', '.join(labels.attributes[:20])}."
        )
    if key and not id_column:
        note(f"Joining {labels.name} to {footprints.name} by '{key}'.")
    shapes, is_point = np.array(labels.frame.geometry.values, object), _is_point(labels)
    is_loose, rows = is_point | shapely.is_missing(shapes), np.full(len(shapes), -1)
    if key and (is_table(labels) or (labels.find(key) and footprints.find(key))):
        rows = np.where(is_loose, _by_id(labels, footprints, key), -1)
    if (is_point := is_point & (rows < 0)).any() or not is_loose.all():
        require_placed(labels)
        shapes = moved(shapes, labels.frame.crs, footprints.frame.crs)
    if is_point.any():
        points = locate(labels.frame.geometry[is_point]).lonlat
        placed, found = rows_at_points(points, locate(footprints.frame.geometry))
        rows[np.flatnonzero(is_point)[placed]] = found
    _report(labels, footprints, key, is_loose, rows)

    frame = pd.DataFrame(labels.frame).drop(columns=labels.frame.geometry.name)
    frame = frame.reset_index(drop=True)
    for name in filter(footprints.find, filter(None, [key, *carried])):
        own = labels.find(name)
        if own is None or name == key:
            theirs = pd.Series(footprints.text(name).take(rows, allow_fill=True), dtype=object)
            frame[own or name] = theirs.where(rows >= 0, own and np.asarray(labels.text(own)))
    outlines = np.append(np.asarray(footprints.frame.geometry.values), np.array(None))[rows]
    geometry = gpd.GeoSeries(np.where(is_loose, outlines, shapes), crs=footprints.frame.crs)
    return replace(labels, frame=gpd.GeoDataFrame(frame, geometry=geometry))


def rows_at_points(lonlat: Floats, sites: Sites, offered: Any = True) -> tuple[Ints, Ints]:
    """Each point that lies on a building or plainly beside one, and that one. The nearest first."""
    if not sites.placed.any():
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    shapes = moved(only(sites.shapes, offered & sites.placed), sites.crs, sites.local_crs)
    metres = reproject(lonlat, LONLAT, sites.local_crs)
    points = only(shapely.points(np.nan_to_num(metres)), np.isfinite(metres[:, 0]))
    point, row = shapely.STRtree(shapes).query(points, "dwithin", _GPS_ERROR_M)
    near, which = np.unique(row, return_inverse=True)
    away = shapely.distance(points[point], shapes[row])
    # The centroid of an L or a U lies outside it, and may lie on a neighbour.
    away[shapely.distance(points[point], shapely.centroid(shapes[near])[which]) < SAME_SPOT_M] = -1
    pairs = pd.DataFrame({"point": point, "row": near[first_copies(shapes[near])][which]})
    pairs = pairs.assign(away=away).sort_values("away").drop_duplicates(["point", "row"])
    rival = pairs.groupby("point").away.shift(-1).fillna(np.inf)
    is_clear = rival > np.where(pairs.away <= 0, pairs.away, 2 * pairs.away + 0.5)
    best = pairs[is_clear & ~pairs.point.duplicated()]
    return best.point.to_numpy(), best.row.to_numpy()


def _is_point(layer: Layer) -> Any:
    return np.isin(shapely.get_type_id(np.asarray(layer.frame.geometry.values)), _POINTS)


def _by_id(labels: Layer, footprints: Layer, key: str) -> Ints:
    """An id that names two different buildings names none."""
    rows, ids = rows_by_id(labels, footprints, key), ids_of(footprints, key)
    ids = ids[ids.duplicated(keep=False) & ids.isin(ids[rows[rows >= 0]])]
    copies = first_copies(locate(footprints.frame.geometry.iloc[ids.index]).shapes)
    is_shared = pd.Series(copies, ids.index).groupby(ids).transform("nunique") > 1
    return np.where(np.isin(rows, ids.index[is_shared]), -1, rows)


def _report(labels: Layer, footprints: Layer, key: str | None, is_loose: Any, rows: Ints) -> None:
    if not len(lost := np.flatnonzero(is_loose & (rows < 0))):
        return
    cause = f"no one building of {footprints.name} "
    if is_table(labels) and key:
        ids = labels.text(key)[lost].dropna()
        cause += f"has their {key} ({', '.join(ids[:5]) or 'they are blank'})"
    else:
        cause += f"is under them, or plainly the nearest within {_GPS_ERROR_M} m "
        cause += f"(row {', '.join(map(str, lost[:5] + 1))})"
    if len(lost) == len(rows):
        raise InputError(f"No label of {labels.name} can be used: {cause}. Check both files.")
    note(f"Warning: left out {counted(len(lost), 'label')} of {labels.name}: {cause}.")
