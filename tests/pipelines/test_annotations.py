import pandas as pd
import pytest

from roofsight_core.errors import InputError
from roofsight_pipelines.annotations import Drawn, merge_batches
from roofsight_pipelines.params import Labels
from roofsight_pipelines.template import default_params
from tests.scenes import box, layer, village


def merge(*batches, id_column=None):
    params = default_params().model_copy(
        update={"labels": Labels(targets=["kind"], id_column=id_column)}
    )
    named = [batch if isinstance(batch, tuple) else ("main", batch) for batch in batches]
    return merge_batches([(survey, Drawn("batch", frame)) for survey, frame in named], params)


def kinds(merged):
    return [name if isinstance(name, str) else None for name in merged.labels.kind]


def test_a_later_batch_wins_and_a_blank_erases_nothing():
    redrawn = village(4, start=(1, 1), kind=["b", None, "  ", "c"]).to_crs(4326)
    assert kinds(merge(village(3, kind=["a"] * 3), redrawn)) == ["b", "a", "a", "c"]


def test_labels_stay_with_their_survey_and_the_building_is_one():
    merged = merge(
        ("before", village(2, kind=["a", "a"])), ("after", village(1, start=(1, 0), kind=["b"]))
    )
    assert sorted(zip(merged.roofs.survey, kinds(merged), strict=True)) == [
        ("after", "b"),
        ("before", "a"),
        ("before", "a"),
    ]
    assert merged.roofs.building.nunique() == merged.roofs.lon.nunique() == 2


def test_an_id_outweighs_overlap_whatever_its_type():
    first = village(2, osm=[7, 8], kind=["a", "a"])
    second = layer([box(20, 5)], osm=[7.0], kind=["b"])  # It now lies where building 8 does.
    assert kinds(merge(first, second, id_column="osm")) == ["b", "a"]


@pytest.mark.parametrize(
    "second",
    [
        layer([box(5, 5, 23, 6)], kind=["b"]),
        layer([box(5, 5, 4, 6), box(9, 5, 4, 6)], kind=["b", "b"]),
    ],
)
def test_merges_and_splits_are_reported_not_guessed(second):
    merged = merge(village(2, kind=["a", "a"]), second)
    assert kinds(merged) == ["a", "a"]
    assert list(merged.fates.fate[2:]) == ["ambiguous"] * len(second)


def test_an_id_that_is_reused_elsewhere_overwrites_nothing():
    merged = merge(
        village(2, osm=[1, 2], kind=["a", "a"]),
        layer([box(900, 900)], osm=[1], kind=["b"]),
        id_column="osm",
    )
    assert kinds(merged) == ["a", "a"]
    assert merged.fates.fate.iloc[-1] == "shared id"


def test_duplicates_count_once_unless_they_disagree():
    merged = merge(
        pd.concat([village(2, kind=["a", "a"]), village(2, kind=["A", "b"])], ignore_index=True)
    )
    assert kinds(merged) == ["a", None]
    assert list(merged.fates.fate) == ["used", "disputed"] * 2


def test_spellings_and_codes_are_unified():
    merged = merge(
        village(3, kind=["Metal ", "metal", "tôle"]),
        village(1, start=(0, 50), kind=[2.0]),
        village(1, start=(0, 90), kind=["TO\u0302LE"]),
    )
    assert kinds(merged) == ["metal", "metal", "tôle", "2", "tôle"]


def test_a_missing_column_suggests_the_right_one():
    with pytest.raises(InputError, match="Did you mean 'kinds'"):
        merge(village(2, kinds=["a", "b"]))


def test_codes_saved_as_text_and_column_names_cut_short():
    params = default_params().model_copy(
        update={"labels": Labels(targets=["roof_material"], id_column=None)}
    )
    batch = Drawn("batch", village(2, ROOF_MATER=["2.0", "2"]))
    assert list(merge_batches([("main", batch)], params).labels.roof_material) == ["2", "2"]
