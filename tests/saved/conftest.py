"""One scene saved in many ways must give one inventory."""

import geopandas as gpd
import numpy as np
import pytest
import rasterio

import roofsight


@pytest.fixture(scope="session")
def scene(island):
    """The island's pixels, with no zero among them, their transform and their CRS."""
    with rasterio.open(island.image) as dataset:
        return dataset.read().clip(1), dataset.transform, dataset.crs


@pytest.fixture(scope="session")
def some(island):
    return gpd.read_file(island.footprints)[::9].reset_index(drop=True)


@pytest.fixture(scope="session")
def plain(bundle, island, some):
    return roofsight.score(bundle, footprints=some, image=island.image)


@pytest.fixture
def same(bundle, island, some, plain):
    """Score, and hold the result against the plain files'. Resampling may tip a close call."""

    def score(resampled=False, **inputs):
        result = roofsight.score(bundle, **{"footprints": some, "image": island.image} | inputs)
        ours = result[: len(plain)]
        agrees = (ours.cover_pred == plain.cover_pred).fillna(False)
        assert agrees.mean() >= (0.97 if resampled else 1)
        assert np.abs(ours.cover_conf - plain.cover_conf).mean() < (0.03 if resampled else 0.005)
        assert not {*ours.roof_status} & {"partial", "no_data", "bad_geometry"}
        return result

    return score
