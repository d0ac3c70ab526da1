import pandas as pd
import pytest

import roofsight
from tests.scenes import box, layer, village


def inventory():
    predicted = ["metal", "metal", "tile", "tile", "metal", None]
    return village(
        6, kind_pred=predicted, kind_p_metal=0.5, kind_p_tile=0.5, roof_seen=[True] + [False] * 5
    )


def test_buildings_are_matched_by_overlap_in_any_order_and_crs():
    truth = village(7, kind=["metal", " Metal", "tile", "metal", None, "tile", "tile"])
    truth = truth.set_geometry(truth.translate(1, 1))[::-1].to_crs(4326)
    result = roofsight.evaluate(inventory(), truth=truth)["kind"]
    assert (result.seen.count, result.unseen.count, result.unjudged, result.unmatched) == (
        1,
        3,
        1,
        1,
    )
    assert result.unseen.confusion == [[1, 1], [0, 1]]


def test_unknown_classes_count_as_mistakes_until_mapped():
    truth = village(4, kind=["tin", "tin", "tile", "thatch"])
    plain = roofsight.evaluate(inventory(), truth=truth)["kind"]
    assert (plain.unknown_classes, plain.overall.accuracy.value) == (["thatch", "tin"], 0.25)
    mapped = roofsight.evaluate(inventory(), truth=truth, relabel=["tin=metal", "thatch="])["kind"]
    assert (mapped.overall.count, mapped.overall.accuracy.value) == (3, 1)


def test_duplicates_count_once():
    truth = village(3, kind=["metal", "metal", "tile"])
    twice = [pd.concat([frame, frame], ignore_index=True) for frame in (inventory(), truth)]
    assert roofsight.evaluate(twice[0], truth=twice[1])["kind"].overall.count == 3


def test_truth_from_elsewhere_is_an_error():
    with pytest.raises(roofsight.InputError, match="same place"):
        roofsight.evaluate(inventory(), truth=layer([box(900, 900)], kind=["metal"]))
