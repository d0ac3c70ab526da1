import geopandas as gpd
import numpy as np
import rasterio

from roofsight_demo.island import draw_island


def test_the_island_is_seeded():
    first, again, other = (draw_island(20, seed).image for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_it_has_every_class_and_is_marked_synthetic(island):
    truth = gpd.read_file(island.truth)
    assert set(truth["shape"]) == {"gable", "hip", "flat", "roofless"}
    assert truth.material.nunique() == 5
    with rasterio.open(island.image) as dataset:
        assert "SYNTHETIC" in dataset.tags()["TIFFTAG_IMAGEDESCRIPTION"]


def test_roofs_stand_above_the_terrain(island):
    truth = gpd.read_file(island.truth)
    points = truth.centroid.get_coordinates().to_numpy()
    with rasterio.open(island.dsm) as dsm, rasterio.open(island.dtm) as dtm:
        heights = np.array(list(dsm.sample(points))) - np.array(list(dtm.sample(points)))
    roofless = truth["shape"] == "roofless"
    assert heights[~roofless].min() > 2.5 > np.median(heights[roofless])
