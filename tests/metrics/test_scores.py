import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from roofsight_metrics.calibration import fit_weights
from roofsight_metrics.scores import score_labels

CLASSES = ["a", "b", "c"]


def sample(count, seed):
    random = np.random.default_rng(seed)
    truth = random.choice(CLASSES, count, p=[0.6, 0.3, 0.1])
    return truth, np.where(random.random(count) < 0.8, truth, random.choice(CLASSES, count))


def test_figures_agree_with_scikit_learn():
    truth, predicted = sample(500, 0)
    scores = score_labels(truth, predicted, CLASSES, np.arange(500) // 10)
    assert scores.macro_f1.value == pytest.approx(
        metrics.f1_score(truth, predicted, average="macro"), abs=1e-6
    )
    assert scores.kappa == pytest.approx(metrics.cohen_kappa_score(truth, predicted), abs=1e-6)
    assert scores.confusion == metrics.confusion_matrix(truth, predicted).tolist()
    recalls = [scores.per_class[name].recall.value for name in CLASSES]
    assert recalls == pytest.approx(metrics.recall_score(truth, predicted, average=None), abs=1e-6)


def test_intervals_cover_the_truth():
    true = metrics.f1_score(*sample(200_000, 0), average="macro")
    estimates = [
        score_labels(*sample(180, seed), CLASSES, np.arange(180) // 12).macro_f1
        for seed in range(200)
    ]
    assert 0.92 <= np.mean([each.low <= true <= each.high for each in estimates]) < 1


def test_a_perfect_score_on_few_buildings_is_in_doubt():
    assert score_labels(list("aabb"), list("aabb"), ["a", "b"], range(4)).macro_f1.low < 0.7


def test_a_class_without_true_examples_is_unevaluated():
    scores = score_labels(list("aabb"), list("acbb"), CLASSES, range(4))
    assert scores.unevaluated == ["c"]
    assert scores.macro_f1.value == pytest.approx((2 / 3 + 1) / 2, abs=1e-6)


def test_weights_undo_overconfidence_ignore_noise_and_stay_finite():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (5000, 3))
    truth = (softmax(logits, axis=1).cumsum(axis=1) < random.random((5000, 1))).sum(axis=1)
    assert fit_weights([logits * 3], truth)[0] == pytest.approx([1 / 3], rel=0.08)
    noise = random.normal(0, 2, logits.shape)
    assert fit_weights([noise, logits], truth)[0] == pytest.approx([0, 1], abs=0.08)
    few = np.array([[2.0, -2], [-2, 2]] * 4)
    assert softmax(
        few * fit_weights([few], np.array([0, 1] * 4))[0], axis=1
    ).max() == pytest.approx(0.9, abs=0.01)
