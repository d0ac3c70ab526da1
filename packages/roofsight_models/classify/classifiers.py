"""Tune scikit-learn classifiers on fixed features, over the paper's search spaces."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import optuna
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import LinearSVC

from roofsight_core.machine import core_count
from roofsight_metrics.scores import macro_f1
from roofsight_models.fitting import small_fits
from roofsight_models.tuning import Tuner

LOGISTIC, FOREST, SVM = FAMILIES = ("logistic regression", "random forest", "linear SVM")
_SCALERS = {"standard": StandardScaler, "min-max": MinMaxScaler, "robust": RobustScaler}
_C = (0.1, 0.01, 1.0, 0.001)
_GRIDS: dict[str, dict[str, Any]] = {
    LOGISTIC: {
        "penalty": ("l2 lbfgs", "l2 liblinear", "l1 liblinear"),
        "scaler": tuple(_SCALERS),
        "C": _C,
    },
    SVM: {"penalty": ("l2", "l1"), "scaler": tuple(_SCALERS), "C": _C},
}
_FOREST_DRAWS = 30
_USUAL_FOREST = {"scaler": "standard", "trees": 200, "depth": 10, "criterion": "gini"}
_MOST_SEARCHED = 5000


@small_fits()
def tune_classifier(
    tuner: Tuner,
    name: str,
    family: str,
    features: NDArray[Any],
    labels: NDArray[Any],
    trials: int | None,
    minutes: float | None,
) -> Any:
    """The best pipeline by five-fold macro F1, refitted on all rows. No ``trials`` is the paper's
    whole search: the grid, or 30 random forests."""
    rows = np.random.default_rng(tuner.seed).permutation(len(labels))[:_MOST_SEARCHED]
    x, y, size = features[rows], labels[rows], int(labels.max()) + 1
    folding = StratifiedKFold if np.bincount(y).max() >= 5 else KFold
    folds = [pair for pair in folding(min(5, len(y))).split(x, y) if len(set(y[pair[0]])) > 1]

    def objective(trial: optuna.Trial) -> float:
        pipeline, scores = _pipeline(family, _suggest(trial, family), tuner.seed), []
        for fold, (fitted, held) in enumerate(folds):
            scores.append(
                macro_f1(y[held], pipeline.fit(x[fitted], y[fitted]).predict(x[held]), size)
            )
            trial.report(float(np.mean(scores)), fold)
            if trial.should_prune():
                raise optuna.TrialPruned
        return float(np.mean(scores or [0]))

    if grid := _GRIDS.get(family):
        first = [
            dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())
        ]
        count = min(trials or len(first), len(first))
    else:
        first, count = [_USUAL_FOREST] if trials else [], trials or _FOREST_DRAWS
    best = tuner.search(
        name, objective, "cross-validated F1", count, minutes, first, at_random=True
    )[0]
    return _pipeline(family, best.params, tuner.seed).fit(features, labels)


def _suggest(trial: optuna.Trial, family: str) -> dict[str, Any]:
    if family in _GRIDS:
        return {
            key: trial.suggest_categorical(key, values) for key, values in _GRIDS[family].items()
        }
    return {
        "scaler": trial.suggest_categorical("scaler", tuple(_SCALERS)),
        "trees": trial.suggest_int("trees", 100, 1000, step=50),
        "depth": trial.suggest_int("depth", 3, 10),
        "criterion": trial.suggest_categorical("criterion", ("gini", "entropy")),
    }


def _pipeline(family: str, params: Mapping[str, Any], seed: int) -> Any:
    if family == FOREST:
        shape = {"max_depth": params["depth"], "criterion": params["criterion"]}
        model = RandomForestClassifier(
            params["trees"], random_state=seed, n_jobs=core_count(), **shape
        )
    elif family == SVM:
        model = LinearSVC(params["penalty"], C=params["C"], random_state=seed)
    else:
        penalty, solver = params["penalty"].split()
        options = {"l1_ratio": float(penalty == "l1"), "solver": solver, "max_iter": 500}
        model = LogisticRegression(C=params["C"], random_state=seed, **options)
        model = OneVsRestClassifier(model) if solver == "liblinear" else model
    return make_pipeline(_SCALERS[params["scaler"]](), model)
