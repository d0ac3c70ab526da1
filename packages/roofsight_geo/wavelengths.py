"""What a cube's bands are, and how to get other wavelengths out of them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roofsight_core.errors import InputError
from roofsight_geo.crs import Floats

WATER_VAPOUR_NM = ((1340, 1460), (1790, 1960), (2470, np.inf))
_SAME_NM, _WIDEST_STEP_NM = 0.5, 60
_NUMBER = r"(\d+(?:\.\d+)?)"
_WITH_UNIT = re.compile(_NUMBER + r"\s*(nm|nanomet|[uµμ]m|micro)", re.IGNORECASE)


@dataclass(frozen=True)
class Spectrum:
    wavelengths: tuple[float, ...]
    """In nanometres, in the order of the bands, which may step back where detectors overlap."""
    good: tuple[bool, ...]
    white: float | None
    """The value of a reflectance of 1, where the file says."""

    def clear(self) -> Floats:
        """The wavelengths of its good bands outside the water-vapour windows, rising."""
        nm = np.array(self.wavelengths)
        is_wet = np.any([(nm > low) & (nm < high) for low, high in WATER_VAPOUR_NM], axis=0)
        return np.unique(nm[np.array(self.good) & ~is_wet])

    def resampling(self, wanted: Sequence[float] | Floats) -> NDArray[Any]:
        """Weights (bands, wanted) that interpolate good bands. NaN where none is near enough."""
        own = np.flatnonzero(self.good)
        own = own[np.argsort(np.array(self.wavelengths)[own], kind="stable")]
        nm, weights = np.array(self.wavelengths)[own], np.zeros((len(self.good), len(wanted)))
        step = min(float(np.median(np.diff(nm))), _WIDEST_STEP_NM) if len(nm) > 1 else 0.0
        for column, at in enumerate(wanted):
            nearest, after = np.abs(nm - at).argmin(), int(nm.searchsorted(at))
            span = nm[after] - nm[after - 1] if 0 < after < len(nm) else np.inf
            if abs(nm[nearest] - at) > _SAME_NM and span <= min(2.5 * step, _WIDEST_STEP_NM):
                share = (at - nm[after - 1]) / span
                weights[own[[after - 1, after]], column] = 1 - share, share
            elif abs(nm[nearest] - at) <= max(step / 2, _SAME_NM):
                weights[own[nearest], column] = 1
            else:
                weights[:, column] = np.nan
        return weights


def spectrum_of(
    name: str, header: Mapping[str, Any], count: int, band_texts: Sequence[str] = ()
) -> Spectrum:
    """From ENVI's keys, with underscores for spaces, or else from what each band is called."""
    nm, good = _numbers(header.get("wavelength")), _numbers(header.get("bbl"))
    if len(nm) != count:
        found = (_WITH_UNIT.search(t) or re.match(rf"\s*{_NUMBER}(?!\w)", t) for t in band_texts)
        nm = np.array([float(match[1]) for match in found if match])
    # Light is from 300 nm to 15 µm, so the numbers tell their unit better than the header does.
    nm = nm * 1000 if len(nm) and nm.max() < 100 else nm
    is_counted = np.array_equal(nm, np.arange(count) * 1000 + 1000)
    if len(nm) != count or is_counted or not 200 < nm.min() <= nm.max() < 20_000:
        raise InputError(
            f"{name} does not say the wavelength of each of its {count} bands. Add a wavelength "
            "list to its header, or describe each band as '550 nm'."
        )
    good = good if len(good) == count else np.ones(count)
    if not good.any():
        raise InputError(f"The bad-band list of {name} leaves no band. Mend its bbl.")
    white = _numbers(header.get("reflectance_scale_factor"))
    stated = float(white[0]) if len(white) and white[0] > 1 else None
    return Spectrum(tuple(nm.round(3).tolist()), tuple((good > 0).tolist()), stated)


def _numbers(value: Any) -> Floats:
    text = ",".join(value) if isinstance(value, list) else str(value or "")
    return np.array(re.findall(r"[-+]?\d*\.?\d+(?:[eE][-+]?\d+)?", text), float)
