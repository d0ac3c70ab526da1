"""A fixed grid of square blocks over the whole Earth."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from roofsight_geo.crs import Floats

_DEGREE_M = 111_195.0  # Stored splits and bundles name blocks by this figure: it never changes.


def block_names(lonlat: Floats, block_m: float) -> NDArray[Any]:
    """The block of each point, as "row:column". Each row is cut at its own latitude's scale."""
    known = np.isfinite(lonlat).all(axis=1)
    longitude, latitude = lonlat[known].T
    row = np.floor(latitude * _DEGREE_M / block_m)
    shrink = np.cos(np.radians((row + 0.5) * block_m / _DEGREE_M))
    column = np.floor(longitude * _DEGREE_M * shrink / block_m)
    names = np.full(len(lonlat), "", object)
    blocks, which = np.unique(row + 1j * column, return_inverse=True)
    names[known] = np.array([f"{int(b.real)}:{int(b.imag)}" for b in blocks], object)[which]
    return names
