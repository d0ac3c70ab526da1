"""Labels over a cube, made into one small or large polygon for each roof."""

import numpy as np
import shapely

from roofsight_geo.crs import LONLAT, metres_per_degree
from roofsight_geo.ground_grid import moved
from roofsight_geo.labels import clean_column
from roofsight_geo.layers import Layer

POINT_M = 0.3
"""The side of the square that stands for a point."""


def in_parts(layer: Layer, id_column: str | None) -> Layer:
    """Each part of a multipolygon is a roof of its own, and so is each point."""
    if layer.frame.crs is None:
        return layer
    frame = layer.frame.reset_index(drop=True)
    frame = frame.set_geometry(frame.make_valid(method="structure").rename(frame.geometry.name))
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
