import numpy as np
import pytest
import torch

import roofsight
from roofsight_models.classify.augment import jostle, relight
from roofsight_models.classify.network import RoofNetwork
from roofsight_models.classify.training import Examples, Recipe, train_classifier
from roofsight_models.loop import Schedule
from roofsight_models.weights import find_weights
from tests.commands import run
from tests.conftest import TINY

RECIPE = Recipe(32, 16, 0.004, 0.05, 0.1, 0.5, 1.0, 0.1)


def examples(count, seed):
    """Two targets: red or not, which is rare, and green or not, which half the chips lack."""
    random = np.random.default_rng(seed)
    labels = np.column_stack([np.arange(count) % 25 == 0, random.random(count) < 0.5]).astype(
        np.int64
    )
    chips = random.integers(40, 120, (count, 48, 48, 3), np.uint8)
    chips[..., :2] += (labels * 90).astype(np.uint8)[:, None, None]
    labels[random.random(count) < 0.5, 1] = -1
    return Examples(chips, np.arange(count), labels, np.full((count, 2), 0.25))


def train(checkpoint, on_epoch=lambda epoch: None, epochs=8, seed=0, precision=torch.float32):
    network = RoofNetwork(TINY, 32, [2, 2])
    device = torch.device(
        "cuda" if torch.cuda.is_available() and precision != torch.float32 else "cpu"
    )
    schedule = Schedule(epochs, 12, seed, device, precision, checkpoint)
    history = train_classifier(
        network, examples(200, 0), examples(50, 1), RECIPE, schedule, on_epoch
    )
    return network.cpu(), history


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_it_learns_rare_classes_and_partly_labelled_targets(tmp_path, precision):
    network, _ = train(tmp_path / "state.pt", precision=precision)
    fresh = examples(200, 2)
    predicted = network.predict(fresh.middles(slice(None), 32)).reshape(-1, 2, 2).argmax(axis=2)
    assert (predicted == fresh.labels)[fresh.labels >= 0].mean() > 0.98
    assert predicted[fresh.labels[:, 0] == 1, 0].mean() > 0.8


def test_an_interrupted_training_ends_exactly_as_an_unbroken_one(tmp_path, capsys):
    def interrupt(epoch):
        if epoch["epoch"] == 3:
            raise KeyboardInterrupt

    whole, history = train(tmp_path / "whole.pt", epochs=4)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "broken.pt", interrupt, epochs=4)
    resumed, same_history = train(tmp_path / "broken.pt", epochs=4)
    assert "Resuming" in capsys.readouterr().err
    assert same_history == history
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
    assert train(tmp_path / "other.pt", epochs=4, seed=1)[1] != history


def test_augmentation_gives_all_eight_views_and_stays_in_range():
    torch.manual_seed(0)
    chip = torch.arange(36).view(1, 6, 6, 1).expand(400, -1, -1, 3)
    middle = chip[0, 1:5, 1:5]
    wanted = {
        tuple(view.rot90(k).flatten().tolist())
        for view in (middle, middle.flip(0))
        for k in range(4)
    }
    assert {
        tuple(view.flatten().tolist()) for view in jostle(chip, 4, torch.zeros(400, 2))
    } == wanted
    assert len(jostle(chip, 4, torch.full((400, 2), 4.0)).sum(dim=(1, 2, 3)).unique()) == 9
    lit = relight(chip * 7, 0.3)
    assert lit.min() >= 0 and lit.max() <= 255 and lit.mean(dim=(1, 2, 3)).std() > 5


def test_without_weights_it_says_so(tmp_path):
    with pytest.raises(roofsight.InputError, match="roofsight weights"):
        find_weights(TINY, tmp_path)
    done = run(
        "roofsight",
        "weights",
        "--out",
        tmp_path,
        code=2,
        HF_HUB_OFFLINE="1",
        HF_HUB_CACHE=str(tmp_path),
    )
    assert "cannot be downloaded" in done.stderr
