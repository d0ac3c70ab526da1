import pytest

import roofsight


@pytest.fixture(scope="module")
def inventory(bundle, island):
    return roofsight.score(bundle, footprints=island.footprints, image=island.image, device="cpu")
