from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.promotion import MIXES, cutoff_for, pass_rate
from roofsight_metrics.comparison import compare
from roofsight_pipelines.template import default_params

TOLERANCE = default_params().promotion.tolerance


def answers(labels, **columns):
    labels = list(labels)
    table = {"label": labels, "champion": labels, "challenger": labels, "survey": "main"}
    return pd.DataFrame(table | {"block": np.arange(len(labels)) % 50} | columns)


def test_the_defaults_pass_equals_and_refuse_real_losses_at_a_real_test_size():
    mix = MIXES["2 classes"]
    good, bad = cutoff_for(0.9, mix), cutoff_for(0.82, mix)
    assert pass_rate(180, mix, (good, good), TOLERANCE, 100) >= 0.65
    assert pass_rate(180, mix, (good, bad), TOLERANCE, 100) <= 0.03


def test_agreement_on_a_few_buildings_proves_nothing_and_the_number_asked_for_does():
    few = compare(answers("ab" * 6), TOLERANCE)
    assert few.verdict == "too little evidence"
    assert compare(answers("ab" * (few.needed // 2)), TOLERANCE).verdict == "no worse"


def test_a_class_that_collapses_is_refused_although_the_average_holds():
    rows = answers("a" * 300 + "b" * 300 + "c" * 30)
    rows.loc[615:, "challenger"] = "a"
    result = compare(rows, replace(TOLERANCE, margin=0.5))
    assert result.verdict == "worse"
    assert [reason.split(" falls")[0] for reason in result.reasons] == ["class 'c'"]
    assert compare(rows, replace(TOLERANCE, margin=0.5, min_support=31)).verdict == "no worse"


def test_so_is_a_survey():
    rows = answers("ab" * 1000, survey=["before"] * 1960 + ["after"] * 40)
    rows.loc[1980:, "challenger"] = "a"
    result = compare(rows, TOLERANCE)
    assert result.overall.low > -TOLERANCE.margin
    assert result.verdict == "worse"
    assert "survey 'after'" in result.reasons[0]
