import itertools
import warnings

import numpy as np
import optuna
import pytest
import torch
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning

from roofsight_geo.views import View
from roofsight_models.classify import classifiers
from roofsight_models.classify.ensemble import Update, update_with_heights
from roofsight_models.classify.heads import to_head
from roofsight_models.classify.network import RoofNetwork
from roofsight_models.classify.sizing import probe_mistakes, smallest_sufficient
from roofsight_models.tuning import Tuner
from tests.conftest import TINY


def points(classes):
    x, y = make_classification(150, 12, n_informative=8, n_classes=classes, random_state=0)
    return (x * np.arange(1, 13) + 5).astype(np.float32), y


@pytest.mark.parametrize("classes", [2, 4])
def test_every_cell_of_the_papers_search_exports_as_scikit_learn_answers(classes):
    (x, y), cells = points(classes), []
    for family, grid in classifiers._GRIDS.items():
        cells += [
            (family, dict(zip(grid, values, strict=True)))
            for values in itertools.product(*grid.values())
        ]
    assert len(cells) == 36 + 24
    for scaler, criterion in itertools.product(classifiers._SCALERS, ("gini", "entropy")):
        cells.append(
            (
                classifiers.FOREST,
                {"scaler": scaler, "criterion": criterion, "trees": 10, "depth": 6},
            )
        )
    for family, params in cells:
        # The last class is missing from training, and must stay improbable.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            pipeline = classifiers._pipeline(family, params, 0).fit(x[:100], y[:100])
        ours = (
            to_head(pipeline, x[:100], classes + 1).probabilities(torch.from_numpy(x[100:])).numpy()
        )
        assert ours[:, -1].max() < 1e-6
        if family == classifiers.SVM:
            assert ours[np.arange(50), pipeline.predict(x[100:])] == pytest.approx(
                ours.max(axis=1), abs=1e-5
            )
        else:
            assert ours[:, :-1] == pytest.approx(pipeline.predict_proba(x[100:]), abs=1e-4)


def test_the_papers_grid_is_searched_whole_and_weak_trials_are_pruned(tmp_path):
    tried = []
    classifiers.tune_classifier(
        Tuner(tmp_path / "a b.db", 0, tried.append), "a", classifiers.SVM, *points(3), None, None
    )
    assert len({str(attempt.params) for attempt in tried}) == len(tried) == 24
    assert any(attempt.value is None for attempt in tried)


def test_a_search_carries_on_after_a_kill_and_keeps_its_budgets(tmp_path):
    def search(name, stop=None, trials=7, minutes=None):
        tried = []

        def objective(trial):
            x = trial.suggest_float("x", -1, 1)
            if len(tried) == stop:
                raise KeyboardInterrupt
            return x**2

        best = Tuner(tmp_path / name, 0, tried.append).search(
            "s", objective, "loss", trials, minutes, [{"x": 0.9}]
        )
        return [attempt.params["x"] for attempt in best], len(tried)

    whole, _ = search("whole.db")
    with pytest.raises(KeyboardInterrupt):
        search("broken.db", stop=5)
    storage = optuna.storages.RDBStorage(f"sqlite:///{tmp_path.as_posix()}/broken.db")
    optuna.load_study(study_name="s", storage=storage).ask()  # As kill -9 leaves one.
    storage.remove_session()
    storage.engine.dispose()
    assert search("broken.db") == (whole, 2)
    assert len(set(whole)) == 7 and 0.9 in whole
    assert search("brief.db", trials=None, minutes=1e-9)[1] == 1


def test_heights_settle_what_imagery_leaves_open_and_never_hide_what_it_shows():
    # Gable, hip, roofless. The heights are sure of a gable roof.
    image = torch.tensor([[0.1, 0.88, 0.02], [0.1, 0.1, 0.8]])
    heights = torch.tensor([[0.99, 0.009, 0.001]] * 2)
    fused = update_with_heights(
        image, heights, Update(prior=[0.45, 0.45, 0.1], visible=[0.05, 0.05, 1]), 0.3
    )
    assert fused.argmax(dim=1).tolist() == [0, 2]
    assert fused.sum(dim=1).tolist() == pytest.approx([1, 1])


@pytest.mark.parametrize(("cue", "size"), [("colour", 64), ("fine stripes", 128)])
def test_the_size_grows_only_for_a_task_that_needs_the_detail(cue, size):
    random, labels = np.random.default_rng(0), np.arange(120) % 2
    chips = random.integers(90, 130, (120, 128, 128, 3), np.uint8)
    chips[labels == 1, :, :, 0] += (
        np.uint8(40) if cue == "colour" else np.arange(128, dtype=np.uint8) % 2 * 80
    )
    chips[labels == 0, :, :, 0] += np.uint8(0 if cue == "colour" else 40)
    network = RoofNetwork(TINY, View(layers="rgb", crop="tight", size=128, grow=1), [2])
    mistakes = [
        probe_mistakes(network, chips, each, labels[:, None], np.arange(120) // 6, "cpu")
        for each in (64, 128)
    ]
    assert smallest_sufficient([64, 128], mistakes) == size
