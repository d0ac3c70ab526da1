import numpy as np
import pytest
import rasterio
import shapely
from rasterio.windows import Window

import roofsight
from tests.scenes import spoil_block, write_raster


@pytest.fixture
def tiles(island, tmp_path):
    """The island in 4 by 4 files, each with its bounds."""
    found = {}
    with rasterio.open(island.image) as whole:
        for row, column in np.ndindex(4, 4):
            side = -(-max(whole.shape) // 4)
            window = Window(column * side, row * side, side, side).crop(*whole.shape)
            path = tmp_path / "tiles" / f"{row}-{column}.tif"
            place = whole.window_transform(window), whole.crs
            layout = {"compress": "deflate", "tiled": True, "blockxsize": 64, "blockysize": 64}
            write_raster(path, whole.read(window=window), *place, **layout)
            found[path] = shapely.box(*whole.window_bounds(window))
    return found


@pytest.mark.parametrize("harm", ["block", "truncated", "header"])
def test_a_corrupt_tile_costs_only_its_own_buildings(bundle, inventory, tiles, capsys, harm):
    path, lost = list(tiles.items())[5]
    if harm == "block":
        lost = spoil_block(path, inventory)
    else:
        path.write_bytes(path.read_bytes()[:3000] if harm == "truncated" else b"not a raster")
    result = roofsight.score(bundle, footprints=inventory[["geometry"]], image=path.parent)
    inside, away = inventory.within(lost), ~inventory.dwithin(lost, 6)
    assert inside.any() and set(result.roof_status[inside]) == {"no_data"}
    assert result.cover_conf[away].equals(inventory.cover_conf[away])
    errors = capsys.readouterr().err
    assert "WARNING" in errors and path.name in errors


def test_much_damage_is_refused_unless_allowed(bundle, island, tiles, tmp_path):
    for path in list(tiles)[4:12]:
        path.write_bytes(path.read_bytes()[:3000])
    job = {"footprints": island.footprints, "image": path.parent, "out": tmp_path / "roofs.gpkg"}
    with pytest.raises(roofsight.GateError, match=r"over 20%.*--max-damage"):
        roofsight.score(bundle, **job)
    assert not job["out"].exists()
    statuses = roofsight.score(bundle, **job, max_damage=0.9).roof_status
    assert 0.3 < np.mean(statuses == "no_data") < 0.8
