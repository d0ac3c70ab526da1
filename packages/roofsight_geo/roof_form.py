"""What heights say of one roof: its measures, its geometric features, and layers to learn from."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import shapely

from roofsight_geo.crs import Floats
from roofsight_geo.patches import Patch

MEASURES = ("roof_height_m", "roof_slope_deg", "roof_area_m2")
_SLOPE_BINS = (0, 2, 4, 7, 10, 15, 20, 30, 40, 50, 65, 90)
FEATURES = 3 * (len(_SLOPE_BINS) - 1) + 16
_WALL_DEG = 70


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
    inside = shapely.contains_xy(outline, *places)
    if not inside.any():
        inside = shapely.contains_xy(outline.buffer(pixel_m), *places)
    measured = ~np.isnan(patch.heights)
    if not (inside & measured).any():
        return None
    surface = _fill_small_gaps(patch.heights, measured)
    to_ground = np.linalg.inv(patch.to_ground[:, :2]).T
    steps = np.array([_gentler_step(surface, 1), _gentler_step(surface, 0)])
    if np.mean((steps[:, inside & measured] == 0).all(axis=0)) > 0.5:
        steps = np.where(inside, _slope_of_stairs(surface, inside, pixel_m), steps)
    rise = np.tensordot(to_ground, steps, 1)
    slope = np.degrees(np.arctan(np.hypot(*rise)))

    roof = inside & measured
    # Pixels on the outline straddle the wall.
    core = roof & cv2.erode(inside.astype(np.uint8), np.ones((3, 3), np.uint8)).astype(bool)
    core = core if core.sum() >= 4 else roof
    heights = surface[core]
    eaves, low, middle, high, top = np.percentile(heights, (10, 25, 50, 75, 95))
    level = np.nan if ground is None else ground[2]
    pitch = slope[core][slope[core] < _WALL_DEG]
    pitch = pitch if len(pitch) else np.array([_WALL_DEG])
    measures = (
        top - level,
        np.median(pitch),
        outline.area * np.mean(1 / np.cos(np.radians(pitch))),
    )

    # A plane keeps its slope from pixel to pixel; chimneys, steps and trees do not.
    wobble = np.hypot(*(rise - [cv2.medianBlur(each.astype(np.float32), 3) for each in rise]))
    even = wobble < 0.1 + 0.15 * np.hypot(*rise)
    shares = [
        np.histogram(slope[part], _SLOPE_BINS)[0] / whole.sum()
        for part, whole in ((roof, roof), (core, core), (core & even, core))
    ]
    sides = np.linalg.norm(axes, axis=1)
    along, across = np.abs((axes / sides[:, None])[np.argsort(-sides)] @ rise[:, core])
    sloping = (slope[core] > 10) & (slope[core] < _WALL_DEG)
    features = [
        *np.concatenate([np.cumsum(each) for each in shares]),
        *(np.log(outline.area), sides.max() / sides.min(), outline.area / sides.prod()),
        *np.nan_to_num([middle - level, eaves - level]),
        *(
            top - eaves,
            high - low,
            top - middle,
            heights.std(),
            np.median(pitch),
            even[core].mean(),
        ),
        *(
            np.mean(sloping & even[core] & side)
            for side in (along > 2 * across, across > 2 * along)
        ),
        np.mean(sloping & even[core]) / max(even[core].mean(), 0.05),
        np.mean(heights < top - 2),
        np.median(np.abs(cv2.Laplacian(np.nan_to_num(surface - np.float32(middle)), -1)[core])),
    ]
    seen = float((~np.isnan(surface))[inside].mean())
    filled = Patch(surface, patch.to_ground, patch.raster)
    return RoofForm(filled, rise, inside, eaves, seen, np.array(measures), np.array(features))


def relief(form: RoofForm) -> Any:
    """Slope, shading and height above the eaves as bytes: dimmed off the footprint, 0 in gaps."""
    steepness = np.hypot(*form.rise)
    slope = np.sqrt(np.arctan(steepness) / (np.pi / 2))
    shading = (0.707 + 0.5 * (form.rise[0] - form.rise[1])) / np.sqrt(1 + steepness**2)
    above = 0.5 + 0.5 * np.tanh((form.surface.heights - form.eaves) / 4)
    layers = (
        np.stack([slope, shading.clip(0, 1), above], axis=-1)
        * np.where(form.inside, 254, 110)[..., None]
    )
    return np.where(np.isnan(above)[..., None], 0, 1 + layers).astype(np.uint8)


def _fill_small_gaps(heights: Any, measured: Any) -> Any:
    """Wet and dark roofs return no pulse in places. Fill gaps up to about four pixels wide."""
    if measured.all():
        return heights
    fillable = (
        cv2.morphologyEx(measured.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)) > 0
    )
    for _ in range(2):
        known = ~np.isnan(heights)
        total, count = (
            cv2.blur(each, (3, 3)) for each in (np.nan_to_num(heights).astype(float), known * 1.0)
        )
        fill = fillable & ~known & (count > 0.05)
        heights = np.where(fill, total / np.maximum(count, 0.05), heights).astype(np.float32)
    return heights


def _gentler_step(heights: Any, axis: int) -> Any:
    """Of the steps to both neighbours, the smaller, so that a wall or a ridge tilts no plane."""
    steps = np.diff(heights, axis=axis, prepend=np.nan, append=np.nan)
    before, after = (steps[:-1], steps[1:]) if axis == 0 else (steps[:, :-1], steps[:, 1:])
    return np.nan_to_num(
        np.where(np.isnan(after) | (np.abs(before) < np.abs(after)), before, after)
    )


def _slope_of_stairs(heights: Any, inside: Any, pixel_m: float) -> Any:
    """Enlarged pixels and whole metres turn a slope into level treads: average over several."""
    rim = 2 * round(0.6 / pixel_m) + 1
    within = np.where(
        cv2.erode(inside.astype(np.uint8), np.ones((rim, rim), np.uint8)), heights, np.nan
    )
    means = []
    for axis in (1, 0):
        steps = np.diff(within, axis=axis, append=np.nan)
        known = np.abs(steps) <= 1.5  # More is a wall.
        total, count = (
            cv2.GaussianBlur(each, (0, 0), 0.6 / pixel_m)
            for each in (np.where(known, steps, 0.0), known * 1.0)
        )
        means.append(total / np.maximum(count, 1e-6))
    return np.array(means)
