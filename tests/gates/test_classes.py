import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

from roofsight_gates.classes import check_classes


def refusals(counts, relabel=None):
    labels = pd.DataFrame(
        {"roof:material": np.repeat(list(counts), list(counts.values()))}, dtype=object
    )
    findings = check_classes(labels, np.ones(len(labels), bool), relabel or {}, 5)
    return "\n".join(finding.message for finding in findings if finding.outcome == "refused")


def test_one_line_of_params_mends_misspelt_and_rare_classes():
    earlier = {"roof:material": {"zinc": "tin"}}
    message = refusals({"concrete": 700, "tin": 500, "concerte": 22, "no": 2}, earlier)
    assert "'concerte' (22 labels) looks like a misspelling of 'concrete'" in message
    assert "'no' (2 labels) is too rare" in message
    line = YAML(typ="safe").load(message.splitlines()[-1])
    assert line == {
        "relabel": {"roof:material": {"zinc": "tin", "concerte": "concrete", "no": None}}
    }


@pytest.mark.parametrize(
    "pair", [("tôle", "tole"), ("clay tiles", "clay_tiles"), ("metal", "metals")]
)
def test_slips(pair):
    assert "misspelling" in refusals(dict(zip(pair, (100, 30), strict=True)))


@pytest.mark.parametrize(
    "pair",
    [
        ("RMT1", "RMT6"),
        ("type A", "type B"),
        ("regular_metal", "irregular_metal"),
        ("1", "2"),
        ("A", "B"),
        ("concrete", "concrete_tile"),
    ],
)
def test_classes_that_differ_on_purpose(pair):
    assert not refusals(dict(zip(pair, (100, 30), strict=True)))


def test_a_class_mapped_to_itself_is_kept():
    assert not refusals({"slate": 100, "plate": 30}, {"roof:material": {"plate": "plate"}})


def test_one_class_is_not_enough():
    assert "1 class" in refusals({"metal": 50})
