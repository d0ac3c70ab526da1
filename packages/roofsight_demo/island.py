"""Draw the island: terrain, roads, buildings, trees, sun and shadow."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from roofsight_demo.roofs import Building, after_storm, choose_roof, roof_colour, roof_height
from roofsight_demo.textures import Field, blend, blotches

PIXEL_M = 0.25
_PLOT_M = 17.0
_SUN = np.array([-0.45, -0.35, 0.82])  # Rightward, downward, up.


@dataclass(frozen=True)
class Island:
    image: NDArray[np.uint8]
    dsm: Field
    dtm: Field
    buildings: list[Building]


def draw_island(count: int, seed: int, storm: bool = False, overcast: bool = False) -> Island:
    """A ``storm`` strips or patches many roofs. An ``overcast`` sky hides their slopes."""
    random = np.random.default_rng(seed)
    plots = math.ceil(math.sqrt(count * 2.6)) + 2
    side = int(plots * _PLOT_M / PIXEL_M)
    dtm = _terrain(side, random)
    colour, dsm = _ground(dtm, random), np.maximum(dtm, 0)
    buildings = _settle(count, plots, dtm, random)
    # Everything has its own random numbers, so that what the storm spares stays as it was.
    if storm:
        buildings = [
            after_storm(each, np.random.default_rng([seed, 2, n]))
            for n, each in enumerate(buildings)
        ]
    for number, building in enumerate(buildings):
        _build(building, colour, dsm, dtm, np.random.default_rng([seed, 3, number]))
    for number, (x, y) in enumerate(random.uniform(0, side * PIXEL_M, (count * 3, 2))):
        _plant(x, y, colour, dsm, dtm, np.random.default_rng([seed, 4, number]))
    light = 1 + 0.07 * blotches(random, dsm.shape, 300)
    lit = colour * (light * 0.95 if overcast else light * _sunlight(dsm))[..., None]
    lit = cv2.GaussianBlur(lit, (0, 0), 0.5) + 3 * random.standard_normal(lit.shape, np.float32)
    return Island(lit.clip(0, 255).astype(np.uint8), dsm, np.maximum(dtm, 0), buildings)


def _terrain(side: int, random: np.random.Generator) -> Field:
    axis = np.linspace(-1, 1, side, dtype=np.float32)
    dome = 1 - np.hypot(axis[:, None], axis) / 0.9
    hills = 0.07 * blotches(random, dome.shape, side / 5) + 0.012 * blotches(random, dome.shape, 90)
    return np.asarray((dome + hills) * side * PIXEL_M * 0.05, np.float32)


def _ground(dtm: Field, random: np.random.Generator) -> Field:
    grass = (
        np.array([88, 122, 66], np.float32) * (1 + 0.08 * blotches(random, dtm.shape, 5))[..., None]
    )
    colour = blend(grass, (146, 126, 92), blotches(random, dtm.shape, 70) - 0.3)
    lane = np.abs((np.arange(len(dtm)) * PIXEL_M + 1.2) % (4 * _PLOT_M) - 1.2) < 1.2
    colour = blend(colour, (150, 146, 138), lane[:, None] | lane)
    colour = blend(colour, (222, 206, 164), (0.7 - dtm) * 4)
    colour = blend(colour, (70, 168, 178), -dtm * 10)
    return blend(colour, (22, 74, 124), -dtm / 3)


def _settle(count: int, plots: int, dtm: Field, random: np.random.Generator) -> list[Building]:
    """One building a plot, on dry ground, gathered into villages."""
    centres = (np.indices((plots, plots)).reshape(2, -1).T + 0.5) * _PLOT_M
    column, row = (centres / PIXEL_M).astype(int).T
    appeal = blotches(random, (plots, plots), 5).ravel() + 0.5 * random.normal(size=plots**2)
    appeal[dtm[row, column] < 0.6] -= 100
    buildings = []
    for centre in centres[np.sort(np.argsort(-appeal)[:count])]:
        x, y = centre + random.uniform(-1, 1, 2)
        width = random.uniform(5, 8)
        length, angle = width + random.uniform(1.5, 5), random.uniform(0, np.pi)
        buildings.append(Building(x, y, length, width, angle, *choose_roof(random)))
    return buildings


def _patch(x: float, y: float, reach: float, side: int) -> tuple[Any, Field, Field]:
    """The pixels around a point, and each one's offset from it in metres."""
    rows, columns = (
        slice(max(int((at - reach) / PIXEL_M), 0), min(int((at + reach) / PIXEL_M) + 1, side))
        for at in (y, x)
    )
    down, right = (np.mgrid[rows, columns].astype(np.float32) + 0.5) * PIXEL_M
    return (rows, columns), right - np.float32(x), down - np.float32(y)


def _build(
    building: Building, colour: Field, dsm: Field, dtm: Field, random: np.random.Generator
) -> None:
    window, right, down = _patch(building.x, building.y, 8, len(dsm))
    cos, sin = math.cos(building.angle), math.sin(building.angle)
    u, v = right * cos + down * sin, down * cos - right * sin
    inside = (np.abs(u) < building.length / 2) & (np.abs(v) < building.width / 2)
    floor = max(dtm[window][inside].max(), 0)
    dsm[window][inside] = floor + roof_height(building, u, v, random)[inside]
    colour[window][inside] = roof_colour(building, u, v, random)[inside]


def _plant(
    x: float, y: float, colour: Field, dsm: Field, dtm: Field, random: np.random.Generator
) -> None:
    """A tree, whose crown may hang over a roof."""
    radius = random.uniform(1.5, 4)
    window, right, down = _patch(x, y, radius, len(dsm))
    trunk = int(y / PIXEL_M), int(x / PIXEL_M)
    if dtm[trunk] < 0.8 or dsm[trunk] > dtm[trunk]:
        return
    leaves = blotches(random, right.shape, 3)
    bulge = 1 - (right**2 + down**2) / radius**2 + 0.12 * leaves
    top = dtm[trunk] + radius * (1.4 + np.sqrt(bulge.clip(0))) + 0.15 * leaves
    crown = (bulge > 0.15) & (top > dsm[window])
    dsm[window][crown] = top[crown]
    colour[window][crown] = np.array([48, 92, 46]) * random.uniform(0.8, 1.25)


def _sunlight(dsm: Field) -> Field:
    down, right = (np.clip(slope, -1.2, 1.2) for slope in np.gradient(dsm, PIXEL_M))
    facing = (_SUN[2] - _SUN[0] * right - _SUN[1] * down) / np.sqrt(1 + right**2 + down**2)
    shadow = np.zeros(dsm.shape, bool)
    level = np.hypot(*_SUN[:2])
    for distance in np.arange(0.5, 7, 0.5):
        dx, dy = np.round(-_SUN[:2] / level * distance / PIXEL_M).astype(int)
        sunward = dsm[: len(dsm) - dy, : len(dsm) - dx]
        shadow[dy:, dx:] |= sunward > dsm[dy:, dx:] + distance * _SUN[2] / level
    return np.asarray(0.48 + 0.66 * facing.clip(0) * ~shadow, np.float32)
