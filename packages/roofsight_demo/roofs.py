"""The height and colour of one synthetic building."""

from dataclasses import dataclass, replace

import numpy as np

from roofsight_demo.textures import Field, blend, blotches

MATERIALS = {
    "healthy_metal": 0.34,
    "irregular_metal": 0.22,
    "concrete": 0.2,
    "blue_tarpaulin": 0.12,
    "incomplete": 0.12,
}
# Blue and grey paint keep colour alone from telling metal from tarpaulin and concrete.
_PAINTS = [(178, 62, 52), (72, 132, 96), (196, 200, 204), (150, 154, 158), (74, 116, 182)]
_RUST, _TARPAULIN = (128, 76, 46), (48, 112, 205)


@dataclass(frozen=True)
class Building:
    x: float
    y: float
    """Metres from the island's top left corner, rightward and downward."""
    length: float
    width: float
    angle: float
    material: str
    shape: str


def choose_roof(random: np.random.Generator) -> tuple[str, str]:
    """A material, and a shape that goes with it."""
    material = str(random.choice(list(MATERIALS), p=list(MATERIALS.values())))
    if material == "incomplete":
        return material, "roofless"
    odds = (0.1, 0.1, 0.8) if material == "concrete" else (0.48, 0.4, 0.12)
    return material, str(random.choice(["gable", "hip", "flat"], p=odds))


def after_storm(building: Building, random: np.random.Generator) -> Building:
    fate = random.random()
    if building.shape == "roofless" or building.material == "concrete" or fate > 0.5:
        return building
    if fate < 0.25:
        return replace(building, material="incomplete", shape="roofless")
    return replace(building, material="blue_tarpaulin")


def roof_height(building: Building, u: Field, v: Field, random: np.random.Generator) -> Field:
    """Metres above the ground, at ``u`` along the building and ``v`` across it."""
    eaves, pitch = random.uniform(2.6, 5.5), random.uniform(0.3, 0.6)
    to_side, to_end = building.width / 2 - np.abs(v), building.length / 2 - np.abs(u)
    to_edge = np.minimum(to_side, to_end)
    if building.shape == "roofless":
        return np.where(_walls(building, u, v), 2.4, 0.2).astype(np.float32)
    parapet = 0.3 * (to_edge < 0.35) * (building.material == "concrete")
    rise = {"gable": pitch * to_side, "hip": pitch * to_edge, "flat": parapet}[building.shape]
    return np.asarray(eaves + rise, np.float32)


def roof_colour(building: Building, u: Field, v: Field, random: np.random.Generator) -> Field:
    """The roof's own colour, before sun and shadow."""

    def patches(size_px: float) -> Field:
        return blotches(random, u.shape, size_px)

    if building.material in ("concrete", "incomplete"):
        grey = random.uniform(125, 205) * np.array([1, 0.98, random.uniform(0.88, 0.98)])
        colour = np.asarray(grey * (1 + 0.05 * patches(9) + 0.025 * patches(2))[..., None])
        if building.material == "incomplete":
            floor = blend(colour * 0.8, (112, 98, 76), patches(5))
            return blend(floor, colour, _walls(building, u, v))
        return blend(colour, (70, 70, 72), patches(4) > 2)

    paint = _PAINTS[random.integers(len(_PAINTS))] + random.normal(0, 9, 3)
    colour = np.asarray(paint * (1 + 0.035 * np.sin(u * 2 * np.pi / 0.9))[..., None], np.float32)
    if building.material == "healthy_metal":
        return blend(colour, _RUST, 0.25 * (patches(6) - 1.2))
    if building.material == "irregular_metal":
        sheets = random.normal(1, random.uniform(0.05, 0.16), (32, 8, 1))
        colour *= sheets[(u // 1.1).astype(int) % 32, (v // 2.6).astype(int) % 8]
        return blend(colour, _RUST, random.uniform(0.3, 0.9) * (patches(5) + 0.2))
    cloth = (_TARPAULIN + random.normal(0, 10, 3)) * (1 + 0.09 * patches(3))[..., None]
    return blend(colour, cloth, u + patches(8) < random.uniform(0, 0.7) * building.length)


def _walls(building: Building, u: Field, v: Field) -> Field:
    outer = np.minimum(building.width / 2 - np.abs(v), building.length / 2 - np.abs(u)) < 0.4
    across, along = 2 * np.sin(40 * building.angle), np.cos(70 * building.angle)
    return np.asarray(outer | (np.abs(u - across) < 0.2) | (np.abs(v - along) < 0.2), np.float32)
