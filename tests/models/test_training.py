from pathlib import Path

import numpy as np
import pytest
import torch

import roofsight
from roofsight_geo.views import View
from roofsight_models.classify.augment import jostle, relight
from roofsight_models.classify.network import RoofNetwork
from roofsight_models.classify.training import Examples, train_member
from roofsight_models.hardware import choose_device
from roofsight_models.loop import _plateau
from roofsight_models.weights import find_weights
from roofsight_pipelines.presets import member_for
from roofsight_pipelines.template import default_params
from tests.commands import run
from tests.conftest import TINY

MEMBER = member_for(default_params(), "image", TINY, 32, 200, batch_size=16, learning_rate=0.004)


def examples(count, seed):
    """Two targets: red or not, which is rare, and green or not, which half the chips lack."""
    random = np.random.default_rng(seed)
    labels = np.column_stack([np.arange(count) % 25 == 0, random.random(count) < 0.5]).astype(
        np.int64
    )
    chips = random.integers(40, 120, (count, 48, 48, 3), np.uint8)
    chips[..., :2] += (labels * 90).astype(np.uint8)[:, None, None]
    labels[random.random(count) < 0.5, 1] = -1
    return Examples(
        chips, labels, np.full((count, 2), 8.0), np.arange(50, count), np.arange(50), {}
    )


def train(checkpoint, on_epoch=lambda epoch: None, epochs=8, seed=0, precision="float32"):
    network = RoofNetwork(TINY, MEMBER.view, [2, 2])
    member = MEMBER.model_copy(update={"epochs": epochs, "seed": seed, "precision": precision})
    device = choose_device("cpu" if precision == "float32" else "auto")
    history = train_member(network, member, examples(250, 0), device, checkpoint, on_epoch)
    return network.cpu(), history


@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_it_learns_rare_classes_and_partly_labelled_targets(tmp_path, precision):
    network, _ = train(tmp_path / "state.pt", precision=precision)
    fresh = examples(200, 2)
    logits = network.logits_of(network.embeddings(MEMBER.view.middle(fresh.chips), np.arange(200)))
    predicted = np.column_stack([each.argmax(axis=1) for each in logits])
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


def test_the_first_layer_is_averaged_for_one_channel(settings):
    weights = Path(settings["machine.weights"], f"{TINY}.safetensors")
    ndsm = View(layers="ndsm", crop="padded", size=32, grow=1.5)
    colour, grey = (
        next(RoofNetwork(TINY, view, [2], weights).backbone.parameters())
        for view in (MEMBER.view, ndsm)
    )
    torch.testing.assert_close(grey, colour.mean(dim=1, keepdim=True))


def test_the_rate_falls_after_seven_epochs_without_improvement():
    history = [{"train_loss": 1, "validation_loss": loss} for loss in (3, 2, *[2.5] * 7)]
    assert (_plateau(history[:-1]), _plateau(history)) == (1, 0.1)
