"""Footprints as measured on the ground: outlines in metres, and the rectangle around each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from roofsight_core.threads import ahead, slices
from roofsight_geo.crs import (
    LONLAT,
    Floats,
    metres_per_degree,
    offsets_in_metres,
    reproject,
    unwrap,
)

NARROWEST_M = 0.2
LONGEST_M = 2000.0
MOST_VERTICES = 100_000
_POLYGON, _MULTIPOLYGON = 3, 6
_AT_ONCE = 5000


@dataclass(frozen=True)
class Footprints:
    """One entry for each input row. Unusable rows hold NaN and None."""

    centre: Floats
    """Longitude and latitude of the middle of the minimum rotated rectangle."""
    axes: Floats
    """The rectangle's sides (n, 2, 2) in metres east and north: rightward, then downward."""
    outlines: NDArray[Any]
    """Valid polygons, in metres east and north of the centre."""
    repaired: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.centre)

    def __getitem__(self, rows: Any) -> "Footprints":
        return Footprints(
            self.centre[rows], self.axes[rows], self.outlines[rows], self.repaired[rows]
        )

    @property
    def usable(self) -> NDArray[np.bool_]:
        return np.asarray(np.isfinite(self.centre[:, 0]))

    def shifted(self, metres: tuple[float, float]) -> "Footprints":
        centre = self.centre + np.array(metres) / metres_per_degree(self.centre[:, 1])
        return Footprints(centre, self.axes, self.outlines, self.repaired)

    def upright(self, sides: Floats, middle: Floats | None = None) -> "Footprints":
        """The same outlines in north-up rectangles of ``sides`` (n, 2), about a new ``middle``."""
        axes = sides[:, None] * np.diag([1.0, -1.0])
        if middle is None:
            return Footprints(self.centre, axes, self.outlines, self.repaired)
        points, row = shapely.get_coordinates(self.outlines, return_index=True)
        return Footprints(
            self.centre + middle / metres_per_degree(self.centre[:, 1]),
            axes,
            _with_points(self.outlines, points - middle[row]),
            self.repaired,
        )

    def extents(self) -> Floats:
        """How far each rectangle spans from west to east and from north to south."""
        return np.asarray(np.abs(self.axes).sum(axis=1))

    def corners(self, scale: float) -> Floats:
        """The scaled rectangle in longitude and latitude (n, 4, 2), clockwise from top left."""
        steps = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * scale / 2
        per_degree = metres_per_degree(self.centre[:, 1])[:, None]
        return np.asarray(self.centre[:, None] + steps @ self.axes / per_degree)

    def rectangles(self, scale: float) -> NDArray[Any]:
        result = np.full(len(self), None, object)
        result[self.usable] = shapely.polygons(self[self.usable].corners(scale))
        return result

    def polygons(self) -> NDArray[Any]:
        """The outlines in longitude and latitude, each in one piece across the antimeridian."""
        points, row = shapely.get_coordinates(self.outlines, return_index=True)
        centre = self.centre[row]
        return _with_points(self.outlines, centre + points / metres_per_degree(centre[:, 1]))


def measure_footprints(geometry: Any) -> Footprints:
    """Measure a GeoSeries. Self-intersections are mended; what has no area is unusable."""
    return measure_shapes(np.asarray(geometry.values), geometry.crs)


def measure_shapes(shapes: NDArray[Any], crs: Any) -> Footprints:
    parts = ahead(lambda rows: _measure(shapes[rows], crs), slices(max(len(shapes), 1), _AT_ONCE))
    return Footprints(*map(np.concatenate, zip(*parts, strict=True)))


def _measure(shapes: NDArray[Any], crs: Any) -> tuple[Any, ...]:
    shapes = shapely.force_2d(shapes)
    shapes[shapely.get_num_coordinates(shapes) > MOST_VERTICES] = None
    points, row = shapely.get_coordinates(shapes, return_index=True)
    lonlat = reproject(points, crs, LONLAT)
    shapes[row[~(np.abs(lonlat) <= (361, 89.9)).all(axis=1)]] = None
    kept = ~shapely.is_missing(shapes)[row]
    lonlat, row = lonlat[kept], row[kept]

    origin = np.full((len(shapes), 2), np.nan)
    rows, first = np.unique(row, return_index=True)
    origin[rows] = lonlat[first]
    outlines = _with_points(shapes, offsets_in_metres(lonlat, origin[row]))
    repaired = _mend(outlines)

    middle, axes = _rectangles(outlines)
    sides = np.linalg.norm(axes, axis=2)
    usable = (sides.min(axis=1) >= NARROWEST_M) & (sides.max(axis=1) <= LONGEST_M)
    outlines[~usable], middle[~usable], axes[~usable] = None, np.nan, np.nan
    points, row = shapely.get_coordinates(outlines, return_index=True)
    centre = unwrap(origin + middle / metres_per_degree(origin[:, 1]), 0.0)
    return centre, axes, _with_points(outlines, points - middle[row]), repaired & usable


def _with_points(shapes: NDArray[Any], points: Floats) -> NDArray[Any]:
    return np.asarray(shapely.set_coordinates(shapes.copy(), points))


def _mend(outlines: NDArray[Any]) -> NDArray[np.bool_]:
    """Leave a valid polygon or None in every row, and say which rows were invalid."""
    outlines[~(shapely.area(shapely.convex_hull(outlines)) > 0)] = None
    invalid = ~shapely.is_valid(outlines) & ~shapely.is_missing(outlines)
    outlines[invalid] = shapely.make_valid(
        outlines[invalid], method="structure", keep_collapsed=False
    )
    outlines[~(shapely.area(outlines) > 0)] = None
    mixed = ~np.isin(shapely.get_type_id(outlines), (-1, _POLYGON, _MULTIPOLYGON))
    outlines[mixed] = shapely.buffer(outlines[mixed], 0)  # Sheds a collection's points and lines.
    return np.asarray(invalid)


def _rectangles(outlines: NDArray[Any]) -> tuple[Floats, Floats]:
    boxes = shapely.oriented_envelope(outlines)
    whole = shapely.get_num_coordinates(boxes) == 5
    corners = np.full((len(outlines), 5, 2), np.nan)
    corners[whole] = shapely.get_coordinates(boxes[whole]).reshape(-1, 5, 2)
    axes = corners[:, [1, 3]] - corners[:, :1]
    # North stays roughly up, so that a chip does not depend on the order of the vertices.
    eastward = np.abs(axes[:, :, 0]) / np.linalg.norm(axes, axis=2).clip(1e-12)
    swap = eastward[:, 1] > eastward[:, 0]
    axes[swap] = axes[swap, ::-1]
    axes[axes[:, 0, 0] < 0, 0] *= -1
    axes[axes[:, 1, 1] > 0, 1] *= -1
    return (corners[:, 0] + corners[:, 2]) / 2, axes
