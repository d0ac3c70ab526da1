"""Each hazard's intensity: what it measures, its units, and which values are plausible."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from roofsight_core.errors import InputError
from roofsight_geo.crs import Floats
from roofsight_risk.buildings import THOUSANDS

_G_IN_CM_S2 = 980.665
_ALIASES = {
    **dict.fromkeys(("metre", "metres", "meter", "meters"), "m"),
    **dict.fromkeys(("foot", "feet"), "ft"),
    **dict.fromkeys(("ms-1", "mps"), "m/s"),
    **dict.fromkeys(("kmh", "kph", "km/hr"), "km/h"),
    **dict.fromkeys(("kn", "kts", "knot", "knots"), "kt"),
    **dict.fromkeys(("degc", "celsius"), "c"),
    **dict.fromkeys(("degf", "fahrenheit"), "f"),
    "kelvin": "k",
    "gal": "cm/s2",
}
_VALUE = re.compile(r"\s*([-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+))\s*([a-z°%][a-z°%/²\d -]*)?", re.I)


def _from_mercalli(intensity: Floats) -> Floats:
    """By the two lines of Worden and others (2012)."""
    log_pga = np.minimum((intensity - 1.78) / 1.55, (intensity + 1.60) / 3.70)
    return np.where(intensity < 0, -1, np.minimum(10 ** log_pga.clip(max=9) / _G_IN_CM_S2, 99))


@dataclass(frozen=True)
class Intensity:
    quantity: str
    column: str
    phrase: str
    decimals: int
    plausible: tuple[float, float]
    units: Mapping[str, float | Callable[[Floats], Floats]]
    """The first is the profile's own, and the default."""

    def unit(self, text: str | None, origin: str) -> str:
        name = re.sub(r"[\s°^]", "", (text or "").casefold()).replace("²", "2")
        name = _ALIASES.get(name, name) or next(iter(self.units))
        if name not in self.units:
            raise InputError(
                f"{origin}: '{text}' is not a unit of {self.quantity}. "
                f"State one with --units: {', '.join(self.units)}."
            )
        return name

    def convert(self, values: Floats, unit: str, origin: str) -> Floats:
        """Values in the profile's unit. Implausible ones are refused."""
        rule = self.units[unit]
        converted = rule(values) if callable(rule) else values * rule
        low, high = self.plausible
        if (odd := values[(converted < low) | (converted > high)]).size:
            raise InputError(
                f"{origin}: {odd[np.abs(odd).argmax()]:g} {unit} is not a plausible "
                f"{self.quantity}. State the unit with --units ({', '.join(self.units)}). "
                "If the value marks a gap in a raster, set it as that file's nodata value."
            )
        return converted

    def describe(self, value: float) -> str:
        return self.phrase.format(value=round(value, self.decimals) + 0.0, kmh=value * 3.6)


INTENSITIES = {
    "flood": Intensity(
        "flood depth",
        "flood_depth_m",
        "{value:g} m of water",
        2,
        (-0.01, 30),
        {"m": 1, "cm": 0.01, "mm": 0.001, "ft": 0.3048},
    ),
    "wind": Intensity(
        "peak gust",
        "wind_gust_ms",
        "gusts of {value:g} m/s ({kmh:.0f} km/h)",
        1,
        (0, 115),
        {"m/s": 1, "km/h": 1 / 3.6, "mph": 0.44704, "kt": 1852 / 3600},
    ),
    "earthquake": Intensity(
        "peak ground acceleration",
        "earthquake_pga_g",
        "shaking of {value:g} g",
        2,
        (0, 3),
        {
            "g": 1,
            "%g": 0.01,
            "m/s2": 100 / _G_IN_CM_S2,
            "cm/s2": 1 / _G_IN_CM_S2,
            "mmi": _from_mercalli,
        },
    ),
    "heat": Intensity(
        "air temperature",
        "heat_air_c",
        "air at {value:g} °C",
        1,
        (-30, 60),
        {"c": 1, "f": lambda degrees: (degrees - 32) / 1.8, "k": lambda kelvin: kelvin - 273.15},
    ),
}


def split_value(text: str) -> tuple[float, str | None] | None:
    """The number and unit of "150 km/h". None for anything else, such as a file's name."""
    match = _VALUE.fullmatch(text)
    if match and re.fullmatch(THOUSANDS, match[1]):
        raise InputError(f"--intensity {text} can be read in two ways. Write it like 1234.5.")
    return (float(match[1].replace(",", ".")), match[2]) if match else None
