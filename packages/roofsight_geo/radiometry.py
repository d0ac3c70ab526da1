"""Find the value that means white in 16-bit and float imagery.

The data type does not tell: a 16-bit file may hold 11-bit counts, reflectance times 10,000 or
stretched bytes. So the level is measured, once for all the files that share a scale.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from roofsight_core.threads import ahead
from roofsight_geo.access import DamagedRaster
from roofsight_geo.open_files import OpenFiles
from roofsight_geo.raster import Raster

_FULL_SCALES = (1, 100, 255, 1023, 2047, 4095, 10000, 16383, 32767, 65535)
_BRIGHT_PERCENTILE = 99.9
_SCALE_GAP = 4
_PROBE_PX = 256
_VALUES_PER_PROBE = 2048


def white_levels(rasters: Sequence[Raster], trained: Mapping[str, float]) -> list[float]:
    """Each raster's white. ``trained`` holds, by data type, the level that a model learned at."""
    levels = [255.0] * len(rasters)
    deep = [index for index, raster in enumerate(rasters) if not raster.is_eight_bit]
    samples = dict(zip(deep, ahead(sample_values, [rasters[i] for i in deep]), strict=True))
    for dtype in {rasters[index].dtype for index in deep}:
        own = {index: samples[index] for index in deep if rasters[index].dtype == dtype}
        for group in _share_a_scale(own):
            level = _white(_bright(np.concatenate([own[i] for i in group])), trained.get(dtype))
            for index in group:
                levels[index] = level
    return levels


def to_bytes(values: NDArray[Any], white: float) -> NDArray[np.uint8]:
    if values.dtype == np.uint8:
        return values
    bounded = np.nan_to_num(np.clip(values.astype(np.float32), 0, white), copy=False)
    return np.asarray(np.rint(bounded * np.float32(255 / white)), np.uint8)


def _white(bright: float, trained: float | None) -> float:
    # A dark corner of the survey that a model learned from must not be stretched on its own.
    if trained and 0.3 * trained <= bright <= 1.25 * trained:
        return trained
    nominal = (scale for scale in _FULL_SCALES if 0.65 * scale <= bright <= 1.05 * scale)
    return float(next(nominal, bright or 1))


def _bright(values: NDArray[Any]) -> float:
    return float(np.percentile(values, _BRIGHT_PERCENTILE)) if values.size else 0.0


def _share_a_scale(samples: Mapping[int, NDArray[Any]]) -> list[list[int]]:
    """Dark and bright tiles of one survey shade into each other; another scale stands apart."""
    peaks = {index: _bright(values) for index, values in samples.items()}
    groups: list[list[int]] = []
    for index in sorted(peaks, key=lambda index: -peaks[index]):
        if not groups or 0 < peaks[index] * _SCALE_GAP < peaks[groups[-1][-1]]:
            groups.append([])
        groups[-1].append(index)
    return groups


def sample_values(raster: Raster) -> NDArray[Any]:
    """Positive values from windows spread over the raster, more of them if the first are blank."""
    size = min(_PROBE_PX, raster.width), min(_PROBE_PX, raster.height)
    with closing(OpenFiles()) as files:
        for most in (6, 48):
            found = [np.zeros(0, np.float32)]
            for top, left in product(_starts(raster.height, most), _starts(raster.width, most)):
                with suppress(DamagedRaster):  # It is reported where a building needs it.
                    values, valid = files.read(raster, Window(left, top, *size))
                    brightest = values.max(axis=0)
                    lit = brightest[(brightest > 0) & (True if valid is None else valid)]
                    found.append(lit[:: lit.size // _VALUES_PER_PROBE + 1].astype(np.float32))
            if any(part.size for part in found):
                break
    return np.concatenate(found)


def _starts(length: int, most: int) -> list[int]:
    count = min(most, math.ceil(length / _PROBE_PX))
    return [int((step + 0.5) / count * max(length - _PROBE_PX, 0)) for step in range(count)]
