"""Find labels that are probably wrong: those that the other labels argue against."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from roofsight_models.fitting import small_fits

_FOLDS, _ROUNDS = 10, 3


@small_fits()
def second_opinions(
    features: NDArray[Any], labels: NDArray[Any], teaches: NDArray[np.bool_]
) -> NDArray[Any]:
    """Each row's class probabilities, from a probe that has not seen that row's label.

    Each round learns less from the labels that the last one doubted.
    """
    x, size = StandardScaler().fit_transform(features), labels.max() + 1
    chances, weights = np.full((len(x), size), 1 / size), np.ones(len(x))
    for number in range(_ROUNDS):
        fold = np.random.default_rng(number).permutation(len(x)) % _FOLDS
        for held_out in (fold == each for each in range(min(_FOLDS, len(x)))):
            rows = teaches & ~held_out
            if len(np.unique(labels[rows])) > 1:
                probe = LogisticRegression(C=0.005).fit(x[rows], labels[rows], weights[rows])
                chances[held_out] = 0
                chances[np.ix_(held_out, probe.classes_)] = probe.predict_proba(x[held_out])
        # Against the class's own standard, or every label of a rare class would be doubted.
        own = chances[np.arange(len(x)), labels]
        usual = np.bincount(labels, own) / np.bincount(labels).clip(1)
        weights = (1.5 * own / usual[labels].clip(1e-6)).clip(0.05, 1)
    return chances
