import numpy as np
import pytest

from roofsight_metrics.calibration import calibration_error, promise


def answers(count, seed, overconfidence=0.0):
    random = np.random.default_rng(seed)
    confidence = 0.5 + 0.5 * random.beta(2.5, 0.7, count)
    return confidence, random.random(count) < confidence - overconfidence


@pytest.mark.parametrize("labels", [10, 60, 200, 2000])
def test_the_threshold_delivers_on_new_rows_however_few_the_labels(labels):
    confidence, right = answers(100_000, 0)
    promises = [promise(*answers(labels, seed), 0.95) for seed in range(1, 101)]
    met = np.array([right[confidence >= each.threshold].mean() for each in promises])
    assert np.mean(met >= 0.93) >= 0.95
    if labels == 10:
        assert not any(each.shown for each in promises)
    if labels == 2000:  # And it gives up few rows that it could have kept.
        assert all(each.shown for each in promises) and met.mean() < 0.965


def test_nothing_is_promised_where_sure_rows_are_wrong_or_there_are_none():
    for held_out in (answers(500, 0, 0.2), answers(0, 0)):
        made = promise(*held_out, 0.95)
        assert not made.shown and made.threshold > 0.95


def test_the_calibration_error_measures_overconfidence():
    assert calibration_error(*answers(50_000, 0)) < 0.01
    assert calibration_error(*answers(50_000, 0, 0.1)) == pytest.approx(0.1, abs=0.01)
