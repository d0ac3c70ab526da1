"""What must hold of any scene. Each seed draws another."""

import numpy as np
import pytest
import shapely
from rasterio import Affine

from roofsight_geo.footprints import measure_footprints
from roofsight_geo.outlines import without_overlaps
from tests.scenes import NORTH, WEST, box, cut, layer, write_raster

SIDE_M = 60


def ramp(x, y):
    """A colour that tells the place."""
    return np.stack([20 + 3 * (x - WEST), 20 + 3 * (NORTH - y), np.full(np.shape(x), 99)])


@pytest.mark.parametrize("seed", range(20))
def test_a_chip_shows_its_own_ground_on_any_grid_in_any_tiles(tmp_path, seed):
    random = np.random.default_rng(seed)
    steps = random.uniform(0.1, 0.5, 2) * random.choice([-1, 1], 2)
    width, height = np.ceil(1.5 * SIDE_M / np.abs(steps)).astype(int)
    middle = Affine.translation(WEST + SIDE_M / 2, NORTH - SIDE_M / 2)
    grid = middle @ Affine.rotation(random.uniform(0, 360)) @ Affine.scale(*steps)
    grid @= Affine.translation(-width / 2, -height / 2)
    places = grid @ tuple(np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5))
    pixels, overlap = ramp(*places).round().clip(1, 255).astype("u1"), random.choice([0, 0, 9])
    xs, ys = (np.unique([0, *random.integers(1, side, 2), side]) for side in (width, height))
    for column, row in np.ndindex(len(xs) - 1, len(ys) - 1):
        part = pixels[:, ys[row] : ys[row + 1] + overlap, xs[column] : xs[column + 1] + overlap]
        place = grid @ Affine.translation(xs[column], ys[row])
        write_raster(tmp_path / f"{random.random()}.tif", part, place, tiled=random.random() < 0.5)

    boxes = (box(*random.uniform(15, 30, 2), *random.uniform(2, 14, 2)) for _ in range(25))
    frame = layer(shapely.affinity.rotate(each, random.uniform(0, 180)) for each in boxes)
    chips, seen, _ = cut(tmp_path, frame.to_crs(random.choice(["4326", "3857", "32621"]).item()))
    assert seen.min() > 0.99
    steps = ((np.indices((32, 32))[::-1] + 0.5) / 32 - 0.5) * 1.15
    for chip, centre, axes in zip(
        chips, frame.centroid, measure_footprints(frame.geometry).axes, strict=True
    ):
        east, north = np.tensordot(axes, steps, (0, 0))
        assert np.abs(np.moveaxis(chip, -1, 0) - ramp(centre.x + east, centre.y + north)).max() < 2


@pytest.mark.parametrize("seed", range(20))
def test_outlines_that_overlap_are_parted_and_gain_no_ground(seed):
    random = np.random.default_rng(seed)
    points = random.uniform(0, 60, (40, 1, 2)) + random.normal(0, 3, (40, 6, 2))
    shapes = shapely.convex_hull(shapely.multipoints(points))
    parted = without_overlaps(shapes.copy())
    assert shapely.is_valid(parted).all()
    left, right = shapely.STRtree(parted).query(parted, "intersects")
    assert (left == right).all()
    assert shapely.area(shapely.difference(parted, shapes)).max() < 1e-9
    assert shapely.area(parted).sum() > 0.9 * shapely.union_all(shapes).area
