import numpy as np
import pandas as pd
import pytest
import shapely

from roofsight_core.errors import InputError
from roofsight_geo.footprints import measure_footprints
from roofsight_geo.rasters import RasterOptions, open_rasters
from roofsight_pipelines.annotations import Drawn, merge_batches
from roofsight_pipelines.ledger import extended_ledger, write_ledger
from roofsight_pipelines.project import Project
from roofsight_pipelines.selection import select_buildings
from roofsight_pipelines.template import params_text
from tests.scenes import NORTH, WEST, box, layer, picture, village, write_raster


@pytest.fixture
def split(tmp_path):
    """Extend the ledger with these batches, and return the buildings with their sides."""

    def run(*frames, **settings):
        settings = {f"split.{key}": value for key, value in settings.items()}
        text = params_text({"labels.targets": ["kind"], "labels.id_column": None, **settings})
        (tmp_path / "params.yaml").write_text(text)
        project = Project(tmp_path, tmp_path)
        merged = merge_batches(
            [("main", Drawn("batch", frame)) for frame in frames], project.params
        )
        write_ledger(project, ledger := extended_ledger(project, merged))
        run.state = merged, ledger, project.params
        return merged.roofs.assign(side=ledger.sides(merged.roofs), kind=merged.labels.kind)

    return run


def mixed(count, seed=0, shares=(0.6, 0.35, 0.05)):
    names = np.repeat(["a", "b", "rare"], np.round(np.array(shares) * count).astype(int))
    return np.random.default_rng(seed).permutation(names)


@pytest.mark.parametrize("seed", range(5))
def test_one_village_with_a_rare_class_has_every_class_on_every_side(split, seed):
    roofs = split(village(100, start=(seed * 7, 0), kind=mixed(100, seed)))
    assert pd.crosstab(roofs.side, roofs.kind).to_numpy().min() > 0
    assert 10 <= (roofs.side == "test").sum() <= 22


def test_a_country(split):
    random = np.random.default_rng(0)
    towns = random.uniform(0, 200_000, (500, 1, 2)) + 15 * np.indices((10, 10)).reshape(2, -1).T
    x, y = (towns.reshape(-1, 2) * (1, -1) + (WEST - 200_000, NORTH)).T
    roofs = split(layer(shapely.box(x, y, x + 8, y + 6), kind=np.sort(mixed(50_000))))
    shares = pd.crosstab(roofs.side, roofs.kind, normalize="columns")
    assert shares.loc["test"].to_numpy() == pytest.approx(0.15, abs=0.02)
    assert split.state[1].block_m == 1000


def test_no_building_changes_side_as_batches_come(split):
    first = village(100, kind=mixed(100))
    before = split(first)
    blocks = split.state[1].blocks
    redrawn = first.set_geometry(first.translate(2, 1)).assign(kind=mixed(100, 1))
    after = split(first, redrawn, village(200, start=(0, 150), kind=mixed(200, 2)))
    assert len(after) == 300
    assert list(after.side[:100]) == list(before.side)
    assert list(split.state[1].blocks.items())[: len(blocks)] == list(blocks.items())
    assert (after.side == "test").mean() == pytest.approx(0.15, abs=0.04)


@pytest.mark.parametrize("seed", range(8))
def test_any_batches_leave_earlier_sides_and_keep_each_block_whole(split, seed):
    random, batches, before = np.random.default_rng(seed), [], []
    for _ in range(3):
        count, across = random.integers(1, 6) * 20, random.integers(3, 15)
        corner = tuple(15 * random.integers(0, 20, 2))
        batches.append(village(count, across, start=corner, kind=mixed(count, seed)))
        roofs = split(*batches, seed=seed)
        assert list(roofs.side[: len(before)]) == before and roofs.side.notna().all()
        assert roofs.groupby(split.state[1].blocks_of(roofs)).side.nunique().max() == 1
        before = list(roofs.side)


def test_a_split_column_is_followed_and_validation_is_carved_from_training(split):
    first = village(100, kind=mixed(100), part=["Test"] * 20 + ["train"] * 80)
    roofs = split(first, column="part")
    assert set(roofs.side[:20]) == {"test"}
    assert set(roofs.side[20:]) == {"train", "validation"}
    assert list(split(first, first.assign(part="test"), column="part").side) == list(roofs.side)
    with pytest.raises(InputError, match="holds '3'"):
        split(first.assign(part=3), column="part")


def test_a_test_area_is_the_whole_test_side(split, tmp_path):
    layer([box(0, 0, 200, 30)]).to_file(tmp_path / "area.gpkg")
    roofs = split(village(100, kind=mixed(100)), test_area="area.gpkg")
    assert list(roofs.side == "test") == [True] * 20 + [False] * 80


def test_the_grid_cannot_be_changed_by_accident(split):
    split(frame := village(100, kind=mixed(100)))
    with pytest.raises(InputError, match="never change side"):
        split(frame, block_m=333)


def test_training_chips_that_show_a_test_roof_are_dropped_and_counted(split, tmp_path):
    shapes = [box(10, 10, 20, 20), box(31, 15, 4, 4), box(70, 70)]
    split(
        layer(shapes, kind=list("aab"), part=["train", "test", "train"]),
        column="part",
        validation=0,
    )
    merged, ledger, params = split.state
    image = write_raster(tmp_path / "a.tif", picture())
    selection = select_buildings(
        merged, ledger, {"main": open_rasters(RasterOptions(image=image))}, params
    )
    assert selection.left_out["showing_a_test_roof"] == 1
    assert shapely.area(measure_footprints(selection.roofs.geometry).outlines) == pytest.approx(
        [16, 48], rel=0.01
    )


def test_a_stratified_sample_comes_from_the_training_blocks_and_stays(split):
    first = village(200, kind=mixed(200))
    roofs = split(first, stratified=0.25)
    inside = roofs[roofs.side.isin(["train", "random"])]
    assert (inside.side == "random").groupby(inside.kind).mean().to_numpy() == pytest.approx(
        0.25, abs=0.1
    )
    again = split(first, village(100, start=(0, 400), kind=mixed(100)), stratified=0.25)
    assert list(again.side[:200]) == list(roofs.side)
