"""What heights say of one roof: its measures, its geometric features, and layers to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from roofsight_geo.crs import Floats
from roofsight_geo.patches import Patch, within

MEASURES = ("roof_height_m", "roof_slope_deg", "roof_area_m2")
_SLOPE_BINS = np.array([0, 2, 4, 7, 10, 15, 20, 30, 40, 50, 65, 90])
FEATURES = 3 * (len(_SLOPE_BINS) - 1) + 16
_WALL_DEG = 70
_NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class RoofForm:
    surface: Patch
    """With small gaps filled."""
    rise: Any
    """(2, rows, columns): metres up for each metre east and north."""
    inside: Any
    eaves: float
    seen: float
    measures: Floats
    features: Floats


def describe_roof(
    patch: Patch, outline: Any, axes: Floats, ground: Floats | None
) -> RoofForm | None:
    """None where no height lies on the footprint. Without ``ground``, its height is unknown."""
    places, pixel_m = patch.places(), patch.pixel_m
    inside = within(outline, *places)
    if not inside.any():
        inside = within(outline.buffer(pixel_m), *places)
    measured = ~np.isnan(patch.heights)
    if not (roof := inside & measured).any():
        return None
    surface = _fill_small_gaps(patch.heights, measured)
    steps = np.array([_gentler_step(surface.T).T, _gentler_step(surface)])
    if np.count_nonzero(roof & ~steps.any(axis=0)) > 0.5 * np.count_nonzero(roof):
        steps = np.where(inside, _slope_of_stairs(surface, inside, pixel_m), steps)
    per_metre = cv2.invertAffineTransform(patch.to_ground)[:, :2].T
    rise = (per_metre @ steps.reshape(2, -1)).reshape(steps.shape).astype(np.float32)

    # From here on, only the roof's own pixels. Those on the outline straddle the wall.
    pixels = np.flatnonzero(roof)
    core = cv2.erode(inside.view(np.uint8), _NEIGHBOURS).ravel()[pixels] > 0
    core = core if np.count_nonzero(core) >= 4 else np.ones(len(pixels), bool)
    own = rise.reshape(2, -1)[:, pixels].astype(float)
    steepness = np.hypot(*own)
    slope = np.degrees(np.arctan(steepness))
    bins = _SLOPE_BINS[1:-1].searchsorted(slope, "right")
    of_roof = np.bincount(bins, minlength=len(_SLOPE_BINS) - 1) / len(pixels)
    pixels, own, steepness = pixels[core], own[:, core], steepness[core]
    slope, bins, count = slope[core], bins[core], len(pixels)

    heights = surface.ravel()[pixels].astype(float)
    eaves, low, middle, high, top = _quantiles(heights, (0.1, 0.25, 0.5, 0.75, 0.95))
    level, area = np.nan if ground is None else ground[2], outline.area
    pitch = slope[slope < _WALL_DEG]
    pitch = pitch if len(pitch) else np.array([_WALL_DEG])
    (usual_pitch,) = _quantiles(pitch, (0.5,))
    measures = (top - level, usual_pitch, area * (1 / np.cos(np.radians(pitch))).mean())

    # A plane keeps its slope from pixel to pixel; chimneys, steps and trees do not.
    wobble = np.hypot(*(own - [cv2.medianBlur(each, 3).ravel()[pixels] for each in rise]))
    even = wobble < 0.1 + 0.15 * steepness
    shares = [
        of_roof,
        *(np.bincount(b, minlength=len(of_roof)) / count for b in (bins, bins[even])),
    ]
    sides = np.hypot(*axes.T)
    along, across = np.abs((axes / sides[:, None])[np.argsort(-sides)] @ own)
    planar = even & (slope > 10) & (slope < _WALL_DEG)
    is_even, is_planar, is_along, is_across, is_low = (
        np.count_nonzero(part) / count
        for part in (
            even,
            planar,
            planar & (along > 2 * across),
            planar & (across > 2 * along),
            heights < top - 2,
        )
    )
    relative = cv2.patchNaNs(surface - np.float32(middle), 0)
    features = [
        *np.cumsum(shares, axis=1).ravel().tolist(),
        *(np.log(area), max(sides) / min(sides), area / (sides[0] * sides[1])),
        *((0, 0) if ground is None else (middle - level, eaves - level)),
        *(top - eaves, high - low, top - middle, heights.std(), usual_pitch),
        *(is_even, is_along, is_across, is_planar / max(is_even, 0.05), is_low),
        *_quantiles(np.abs(cv2.Laplacian(relative, -1).ravel()[pixels]), (0.5,)),
    ]
    seen = np.count_nonzero(inside & ~np.isnan(surface)) / np.count_nonzero(inside)
    filled = Patch(surface, patch.to_ground, patch.raster)
    return RoofForm(filled, rise, inside, eaves, seen, np.array(measures), np.array(features))


def relief(form: RoofForm) -> Any:
    """Slope, shading and height above the eaves as bytes: dimmed off the footprint, 0 in gaps."""
    east, north = form.rise
    squared = east * east + north * north
    slope = np.sqrt(np.arctan(np.sqrt(squared)) / (np.pi / 2))
    shading = ((0.707 + 0.5 * (east - north)) / np.sqrt(1 + squared)).clip(0, 1)
    above = 0.5 + 0.5 * np.tanh((form.surface.heights - form.eaves) / 4)
    known = ~np.isnan(above)
    gain = np.where(form.inside, np.float32(254), np.float32(110))
    layers = (slope, shading, cv2.patchNaNs(above, 0))
    return cv2.merge([(1 + layer * gain).astype(np.uint8) * known for layer in layers])


def _quantiles(values: Any, shares: Sequence[float]) -> list[float]:
    """As NumPy's, which spends far longer on its options than on a roof's few values."""
    ranks = np.arange(len(values))
    return np.interp(np.multiply(shares, ranks[-1]), ranks, np.sort(values)).tolist()  # type: ignore[no-any-return]


def _fill_small_gaps(heights: Any, measured: Any) -> Any:
    """Wet and dark roofs return no pulse in places. Fill gaps up to about four pixels wide."""
    if measured.all():
        return heights
    fillable = (
        cv2.morphologyEx(measured.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)) > 0
    )
    for _ in range(2):
        known = ~np.isnan(heights)
        if not (fillable & ~known).any():
            break
        total, count = (
            cv2.blur(each, (3, 3))
            for each in (np.where(known, heights, np.float64(0)), known * 1.0)
        )
        fill = fillable & ~known & (count > 0.05)
        heights = np.where(fill, total / np.maximum(count, 0.05), heights).astype(np.float32)
    return heights


def _gentler_step(heights: Any) -> Any:
    """Of the steps to the rows on both sides, the smaller, so that a ridge tilts no plane."""
    steps = np.full((len(heights) + 1, heights.shape[1]), np.nan, np.float32)
    np.subtract(heights[1:], heights[:-1], out=steps[1:-1])
    before, after, size = steps[:-1], steps[1:], np.abs(steps)
    return cv2.patchNaNs(np.where(np.isnan(after) | (size[:-1] < size[1:]), before, after), 0)


def _slope_of_stairs(heights: Any, inside: Any, pixel_m: float) -> Any:
    """Enlarged pixels and whole metres turn a slope into level treads: average over several."""
    rim = 2 * round(0.6 / pixel_m) + 1
    inner = np.where(
        cv2.erode(inside.astype(np.uint8), np.ones((rim, rim), np.uint8)), heights, np.nan
    )
    means = []
    for axis in (1, 0):
        steps = np.diff(inner, axis=axis, append=np.nan)
        known = np.abs(steps) <= 1.5  # More is a wall.
        total, count = (
            cv2.GaussianBlur(each, (0, 0), 0.6 / pixel_m)
            for each in (np.where(known, steps, 0.0), known * 1.0)
        )
        means.append(total / np.maximum(count, 1e-6))
    return np.array(means)
