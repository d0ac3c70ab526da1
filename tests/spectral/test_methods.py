import numpy as np
import pytest
import spectral
import torch
from sklearn.datasets import make_classification
from sklearn.decomposition._factor_analysis import _ortho_rotation
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from roofsight_models.spectral import bands, reduction
from roofsight_models.spectral.classifiers import (
    UNCLASSIFIED,
    Pixels,
    fit_spectral,
    spectral_angles,
)
from roofsight_models.spectral.member import Spectral
from roofsight_pipelines.paper_tables.spectral import accuracies

RANDOM = np.random.default_rng(0)
CUBE = RANDOM.random((30, 1, 3)) @ RANDOM.random((3, 12)) + RANDOM.normal(
    0, np.linspace(0.01, 0.05, 12), (30, 40, 12)
)
PIXELS = CUBE.reshape(-1, 12)


def assert_same_axes(ours, theirs):
    assert np.abs(
        [np.corrcoef(a, b)[0, 1] for a, b in zip(ours.T, theirs.T, strict=True)]
    ) == pytest.approx(1)


def test_pca_mnf_and_angles_agree_with_spectral_python():
    (variances, axes), theirs = (
        reduction.principal_axes(PIXELS),
        spectral.principal_components(CUBE),
    )
    assert variances == pytest.approx(theirs.eigenvalues)
    assert_same_axes(PIXELS @ axes, theirs.transform(CUBE).reshape(-1, 12))

    noise = spectral.noise_from_diffs(CUBE, "right")
    assert reduction.noise_of(PIXELS, np.arange(1200) // 40) == pytest.approx(noise.cov)
    (ratios, axes), theirs = (
        reduction.noise_fraction_axes(PIXELS, noise.cov),
        spectral.mnf(spectral.calc_stats(CUBE), noise),
    )
    assert ratios == pytest.approx(theirs.napc.eigenvalues.real)
    assert_same_axes(PIXELS @ axes[:, :5], theirs.reduce(CUBE, num=5).reshape(-1, 5).real)

    ours = spectral_angles(torch.from_numpy(PIXELS), torch.from_numpy(PIXELS[:4] + 0.1)).numpy()
    assert ours == pytest.approx(spectral.spectral_angles(CUBE, PIXELS[:4] + 0.1).reshape(-1, 4))


def test_varimax_agrees_with_scikit_learn():
    loadings = RANDOM.normal(size=(40, 3))
    assert_same_axes(bands.varimax(loadings), _ortho_rotation(loadings, tol=1e-12, max_iter=500).T)


@pytest.mark.parametrize("classes", [2, 5])
def test_the_svm_answers_as_scikit_learns(classes):
    x, y = make_classification(
        600, 8, n_informative=6, n_classes=classes, class_sep=2, random_state=0
    )
    pixels, scaled = (
        Pixels(x.astype(np.float32), y + 1, y),
        StandardScaler().fit(x[:400]).transform(x),
    )
    model = fit_spectral(Spectral(subset="", bands=list(range(8))), pixels[:400], classes + 1)
    theirs = SVC(C=100).fit(scaled[:400], y[:400] + 1).predict(scaled[400:])
    assert np.mean(model.predict(pixels.features[400:]) == theirs) > 0.97  # Votes ignore margins.


def test_the_angle_mapper_ignores_brightness_and_leaves_strangers_unclassified():
    known = Pixels(np.float32([[1, 0, 0], [0, 1, 0]]), np.arange(2), np.arange(2))
    model = fit_spectral(
        Spectral(subset="", bands=[0, 1, 2], classifier="SAM", angle=0.2), known, 2
    )
    answers = model.predict(np.float32([[0.1, 0.01, 0], [0, 9, 1], [1, 0, 0.3]]))
    assert answers.tolist() == [0, 1, UNCLASSIFIED]


def test_forward_selection_skips_copies_and_noisy_bands_are_dropped():
    labels = np.arange(900) % 3
    x = RANDOM.normal(size=(900, 30))
    x[:, 4:9] = (x[:, 4] + 6 * (labels == 0))[:, None] + RANDOM.normal(0, 0.01, (900, 5))
    x[:, 20] += 3 * (labels == 1)
    first, second = sorted(bands.forward_selection(x, labels, 2))
    assert 4 <= first < 9 and second == 20
    smooth = RANDOM.random((900, 1)) + RANDOM.normal(0, 0.005, (900, 30))
    smooth[:, 7], smooth[:, 29] = 0, RANDOM.random(900)
    assert np.flatnonzero(~bands.quiet_bands(smooth)).tolist() == [7, 29]


def test_accuracies_from_a_worked_error_matrix():
    overall, by_class = accuracies(np.array([[40, 10, 0], [5, 35, 10]]))
    assert overall == {
        "overall": 75,
        "kappa": round(0.3 / 0.55, 3),
        "producer's": 75,
        "user's": 83.33,
    }
    assert by_class["user's"].tolist() == [88.89, 77.78]
