"""Square pixels laid over the ground, on which a segmenter works whatever the imagery's grid."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from pyproj import CRS
from rasterio.transform import Affine

from roofsight_core.limits import require_within
from roofsight_geo.crs import LONLAT, Floats, Ints, moved, offsets_in_metres, reproject, unwrap
from roofsight_geo.footprints import Footprints
from roofsight_geo.mosaic import Mosaic

_TRUE_TO_SCALE = 0.02
_MOST_PIXELS = 4 * 10**12


@dataclass(frozen=True)
class GroundGrid:
    """Pixel (0, 0) starts at the origin of a system in metres, and rows run south."""

    crs: str
    pixel_m: float

    def transform(self, left: int = 0, top: int = 0) -> Any:
        step = self.pixel_m
        return Affine(step, 0, left * step, 0, -step, -top * step)

    def from_lonlat(self, shapes: Any) -> Any:
        return moved(shapes, LONLAT, self.crs)

    def squares(self, corners: Ints, side: int) -> Footprints:
        """Squares of pixels, given by their left and top, as the cutter takes them."""
        steps = np.array([[0.5, 0.5], [1, 0.5], [0.5, 1]]) * side
        points = (corners[:, None] + steps) * (self.pixel_m, -self.pixel_m)
        lonlat = reproject(points, self.crs, LONLAT)
        axes = 2 * offsets_in_metres(lonlat[:, 1:], lonlat[:, :1])
        outlines = shapely.polygons(np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2 @ axes)
        return Footprints(lonlat[:, 0], axes, outlines, np.zeros(len(corners), bool))

    def tiles_over(self, shapes: Any, side: int) -> Ints:
        """The column and row of each tile of ``side`` pixels that the shapes touch, by row."""
        step, found = side * self.pixel_m, [np.zeros((0, 2), np.int64)]
        shapes = shapely.get_parts(shapes)
        shapes = shapes[~shapely.is_empty(shapes)]
        pixels = shapely.area(shapely.envelope(shapes)).sum() / self.pixel_m**2
        fix = "Score it district by district."
        require_within("The ground", pixels, _MOST_PIXELS, "pixels at the model's resolution", fix)
        for shape in shapes:
            west, south, east, north = np.array(shape.bounds) / step
            columns, rows = np.meshgrid(
                np.arange(np.floor(west), np.ceil(east)),
                np.arange(np.floor(-north), np.ceil(-south)),
            )
            boxes = shapely.box(*(np.array([columns, -rows - 1, columns + 1, -rows]) * step))
            shapely.prepare(shape)
            touched = shapely.intersects(shape, boxes)
            found.append(np.column_stack([rows[touched], columns[touched]]).astype(np.int64))
        return np.unique(np.concatenate(found), axis=0)[:, ::-1]


def grid_over(mosaic: Mosaic, pixel_m: float) -> GroundGrid:
    """In the imagery's own system if its units are metres on the ground, and else in UTM."""
    raster = mosaic.rasters[0]
    middle = np.array(raster.transform @ (raster.width / 2, raster.height / 2))
    lonlat = reproject(middle + np.array([[0, 0], [1, 0], [0, 1]]), raster.crs, LONLAT)
    units = offsets_in_metres(lonlat[1:], lonlat[0])
    lengths = np.linalg.norm(units, axis=1)
    if (np.abs(lengths - 1) < _TRUE_TO_SCALE).all() and np.linalg.det(units) > 0:
        return GroundGrid(CRS(raster.crs).to_2d().to_wkt(), pixel_m)
    return GroundGrid(utm_around(shapely.get_coordinates(mosaic.layout.outlines)), pixel_m)


def utm_around(lonlat: Floats) -> str:
    known = lonlat[np.isfinite(lonlat).all(axis=1)]
    longitude, latitude = np.median(unwrap(known, known[0, 0]), axis=0)
    return f"EPSG:{(32601 if latitude >= 0 else 32701) + int((longitude + 180) // 6) % 60}"
