"""Labels over a cube, made into one small or large polygon for each roof."""

from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from roofsight_geo.crs import LONLAT, metres_per_degree, moved, offsets_in_metres, reproject
from roofsight_geo.labels import clean_column
from roofsight_geo.layers import Layer

_LONGEST_ROOF_M, _SQUARE_M, _LARGEST_M2 = 250, 90, 1e9
POINT_M = 0.3
"""The side of the square that stands for a point."""


def in_parts(layer: Layer, id_column: str | None) -> Layer:
    """Each part of a multipolygon is a roof of its own, and so is each point."""
    if layer.frame.crs is None:
        return layer
    frame = layer.frame.reset_index(drop=True)
    frame = frame.set_geometry(frame.make_valid(method="structure").rename(frame.geometry.name))
    frame[frame.geometry.name] = _without_expanses(frame.geometry)
    frame = frame.explode(index_parts=True)
    if key := layer.find(id_column):
        part, names = frame.index.get_level_values(1), clean_column(frame[key])
        frame[key] = names.mask(names.notna() & (part > 0), names + "/" + part.astype(str)).array
    shapes = np.array(frame.geometry.values, object)
    is_point = (shapely.get_type_id(shapes) == 0) & ~shapely.is_empty(shapes)
    lonlat = shapely.get_coordinates(moved(shapes[is_point], frame.crs, LONLAT))
    half = POINT_M / 2 / metres_per_degree(lonlat[:, 1])
    shapes[is_point] = moved(shapely.box(*(lonlat - half).T, *(lonlat + half).T), LONLAT, frame.crs)
    frame[frame.geometry.name] = shapes
    return Layer(layer.name, frame.set_crs(layer.frame.crs).reset_index(drop=True), layer.path)


def _without_expanses(geometry: Any) -> Any:
    """What is longer than roofs are, such as a network of roads, is cut into squares."""
    shapes = np.array(geometry.values, object)
    parts, row = shapely.get_parts(shapes, return_index=True)
    spans = np.ptp(shapely.bounds(parts).reshape(-1, 2, 2), axis=1).max(axis=1)
    # No unit is longer than a degree, so most rows need no closer look.
    may_be_long = spans * (112_000 if geometry.crs.is_geographic else 1.1) > _LONGEST_ROOF_M
    for number in np.unique(row[may_be_long]):
        corner = np.array(shapes[number].bounds[:2])
        step = 1e-5 if geometry.crs.is_geographic else 1
        lonlat = reproject(corner + step * np.eye(3, 2, -1), geometry.crs, LONLAT)
        unit_m = np.linalg.norm(offsets_in_metres(lonlat[1:], lonlat[0]), axis=1) / step
        own, pieces = parts[row.searchsorted(number) : row.searchsorted(number, "right")], []
        low, high = np.hsplit(shapely.bounds(own), 2)
        is_long = (((high - low) * unit_m > _LONGEST_ROOF_M).any(axis=1)) & (shapely.area(own) > 0)
        if is_long.any() and shapely.area(own).sum() * unit_m.prod() < _LARGEST_M2:
            side = _SQUARE_M / unit_m
            for part, start, end in zip(own[is_long], low[is_long], high[is_long], strict=True):
                corners = (
                    np.argwhere(np.ones(((end - start) // side + 2).astype(int))) + start // side
                ) * side
                cut = shapely.intersection(part, shapely.box(*corners.T, *(corners + side).T))
                pieces += [piece for piece in shapely.get_parts(cut) if piece.area > 0]
            shapes[number] = shapely.GeometryCollection([*own[~is_long], *pieces])
    return gpd.GeoSeries(shapes, geometry.index, geometry.crs)
