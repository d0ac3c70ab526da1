"""Where each building stands and how much ground it covers, quickly and for points too."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS

from roofsight_geo.crs import (
    LONLAT,
    Floats,
    in_one_piece,
    is_in_degrees,
    offsets_in_metres,
    reproject,
    unwrap,
)


@dataclass(frozen=True)
class Sites:
    """One entry for each input row. A row with no possible place holds NaN and None."""

    shapes: NDArray[Any]
    """Valid geometries, in ``crs``."""
    crs: Any
    points: Floats
    """A point on each building, in ``crs``."""
    lonlat: Floats
    area_m2: Floats
    """NaN where the building is a mere point."""

    def __len__(self) -> int:
        return len(self.shapes)

    @property
    def placed(self) -> NDArray[np.bool_]:
        return np.asarray(np.isfinite(self.lonlat[:, 0]))

    @cached_property
    def local_crs(self) -> CRS:
        """A plane in metres, centred on the buildings."""
        known = self.lonlat[self.placed]
        longitude, latitude = np.median(unwrap(known, known[0, 0]), axis=0).round(4)
        return CRS(proj="sterea", lon_0=longitude, lat_0=latitude, datum="WGS84")

    @cached_property
    def metres(self) -> Floats:
        """The points on that plane."""
        return reproject(self.lonlat, LONLAT, self.local_crs)


def locate(geometry: Any) -> Sites:
    """Place the rows of a GeoSeries."""
    crs, shapes = geometry.crs, np.array(geometry.values, object)
    shapes = in_one_piece(shapes) if is_in_degrees(crs) else shapes
    with np.errstate(invalid="ignore"):
        shapes[~np.isfinite(shapely.bounds(shapes)).all(axis=1)] = None
        invalid = ~shapely.is_valid(shapes) & ~shapely.is_missing(shapes)
    shapes[invalid] = shapely.make_valid(shapes[invalid], method="structure")
    points = shapely.bounds(shapely.point_on_surface(shapes))[:, :2].copy()
    lonlat = reproject(points, crs, LONLAT)
    lost = ~(np.abs(lonlat) <= (361, 89.9)).all(axis=1)
    shapes[lost], points[lost], lonlat[lost] = None, np.nan, np.nan

    # A map's square unit is not a square metre: in web Mercator it may be half of one.
    step = 1e-5 if is_in_degrees(crs) else 1.0
    east, north = (
        offsets_in_metres(reproject(points + offset, crs, LONLAT), lonlat) / step
        for offset in step * np.eye(2)
    )
    area = shapely.area(shapes) * np.abs(east[:, 0] * north[:, 1] - east[:, 1] * north[:, 0])
    return Sites(shapes, crs, points, unwrap(lonlat, 0.0), np.where(area > 0, area, np.nan))
