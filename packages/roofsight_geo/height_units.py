"""The unit in which a file states its heights."""

from typing import Any

from pyproj import CRS

from roofsight_core.errors import InputError

_METRES = {
    **dict.fromkeys(("m", "metre", "metres", "meter", "meters"), 1.0),
    **dict.fromkeys(("ft", "foot", "feet", "international foot"), 0.3048),
    **dict.fromkeys(("us-ft", "us survey foot", "us survey feet", "foot_us", "ftus"), 1200 / 3937),
    **dict.fromkeys(("cm", "centimetre", "centimeter"), 0.01),
    **dict.fromkeys(("mm", "millimetre", "millimeter"), 0.001),
}


def metres_per_unit(declared: str | None, crs: Any, origin: str) -> float:
    """By the declared unit, else the vertical CRS, else the unit of the map's own axes."""
    name = (declared or "").strip().lower()
    if name in _METRES:
        return _METRES[name]
    if name not in ("", "unknown", "none"):
        raise InputError(
            f"{origin}: '{declared}' is not a known unit of height. "
            "State it with --height-units m, ft, us-ft, cm or mm."
        )
    system = CRS.from_user_input(crs)
    vertical = [axis for axis in system.axis_info if axis.direction == "up"]
    if vertical or system.is_projected:
        return float((vertical or system.axis_info)[0].unit_conversion_factor)
    return 1.0
