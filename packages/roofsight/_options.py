"""Options that several functions share."""

import math
from collections.abc import Sequence

from roofsight_core.errors import InputError
from roofsight_core.files import StrPath

Rasters = StrPath | Sequence[StrPath]
Numbers = str | Sequence[float]


def parse_shift(shift: Numbers | None) -> tuple[float, float]:
    if shift is None:
        return 0.0, 0.0
    east, north = _numbers(shift, 2, "--shift takes metres east and north, such as 1.5,-2")
    return east, north


def parse_bands(bands: Numbers | None) -> tuple[int, int, int] | None:
    if bands is None:
        return None
    usage = "--bands takes the numbers of red, green and blue, such as 3,2,1"
    red, green, blue = numbers = _numbers(bands, 3, usage)
    if not all(number >= 1 and number.is_integer() for number in numbers):
        raise InputError(f"{usage}, not '{bands}'.")
    return int(red), int(green), int(blue)


def _numbers(given: Numbers, count: int, usage: str) -> list[float]:
    try:
        numbers = [float(part) for part in (given.split(",") if isinstance(given, str) else given)]
    except (TypeError, ValueError):
        numbers = []
    if len(numbers) != count or not all(map(math.isfinite, numbers)):
        raise InputError(f"{usage}, not '{given}'.")
    return numbers
