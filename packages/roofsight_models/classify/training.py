"""Fine-tune a network on chips whose labels may be missing or very unbalanced."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy

from roofsight_core.progress import counted
from roofsight_metrics.calibration import fit_weights
from roofsight_metrics.scores import macro_f1
from roofsight_models.classify.augment import flip_and_rotate, jostle, lose_patches, relight
from roofsight_models.classify.member import Member
from roofsight_models.classify.network import RoofNetwork, build_network
from roofsight_models.hardware import choose_precision
from roofsight_models.loop import Epoch, Schedule, fit

UNLABELLED = -1
_HEAD_SPEED = 10


@dataclass(frozen=True)
class Examples:
    chips: NDArray[Any]
    """One view of every building, with its margin. It may be memory-mapped."""
    labels: NDArray[Any]
    """(buildings, targets) class numbers."""
    sides_m: NDArray[Any]
    """(buildings, 2): each footprint's rectangle, across and down."""
    train: NDArray[Any]
    validation: NDArray[Any]
    """The rows of each side that have a label and that this view shows."""
    classes: dict[str, list[str]]

    @property
    def summary(self) -> str:
        return counted(len(self.train), "chip")

    def build(self, member: Member, weights: Path | None = None) -> RoofNetwork:
        return build_network(member, self.classes, weights)

    def teach(self, network: RoofNetwork, member: Member, *how: Any) -> list[Epoch]:
        return train_member(network, member, self, *how)


def train_member(
    network: RoofNetwork,
    member: Member,
    examples: Examples,
    device: torch.device,
    checkpoint: Path,
    on_epoch: Callable[[Epoch], None],
) -> list[Epoch]:
    """Train in place, and return each epoch's figures."""
    view, rows, as_paper = member.view, examples.train, member.recipe == "paper"
    steps, precision = (
        math.ceil(len(rows) / member.batch_size),
        choose_precision(member.precision, device),
    )
    rates = "plateau" if as_paper else "one cycle"
    schedule = Schedule(member.epochs, steps, member.seed, device, precision, checkpoint, rates)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    shift_px = torch.from_numpy(member.shift_m / examples.sides_m * view.size / view.grow).float()
    weights = _sampling_weights(examples.labels[rows], 0 if as_paper else member.balance)

    @lru_cache(maxsize=1)
    def batches(epoch: int) -> NDArray[Any]:
        # Evenly spaced draws: with balanced classes, an epoch shows every chip just once.
        random = np.random.default_rng([member.seed, epoch])
        order, count = random.permutation(len(weights)), steps * member.batch_size
        marks = (np.arange(count) + random.random()) / count * weights.sum()
        drawn = order[np.searchsorted(weights[order].cumsum(), marks).clip(max=len(order) - 1)]
        return np.asarray(rows[random.permutation(drawn)].reshape(steps, -1))

    def loss_at(epoch: int, step: int) -> Tensor:
        chosen = batches(epoch)[step]
        chips = torch.from_numpy(examples.chips[chosen]).to(device)
        if as_paper:
            chips = flip_and_rotate(chips)
        elif view.layers == "rgb":
            chips = relight(jostle(chips, view.size, shift_px[chosen]), member.light)
        else:
            chips = jostle(lose_patches(chips), view.size, shift_px[chosen])
        with schedule.autocast():
            logits = network(chips)
        labels = torch.from_numpy(examples.labels[chosen]).to(device)
        return _loss(logits, labels, 0 if as_paper else member.label_smoothing)

    def validate() -> Epoch:
        with schedule.autocast():
            embeddings = network.embeddings(view.middle(examples.chips), examples.validation)
        pairs = zip(
            network.logits_of(embeddings), examples.labels[examples.validation].T, strict=True
        )
        known = [
            (x[y != UNLABELLED], y[y != UNLABELLED]) for x, y in pairs if (y != UNLABELLED).any()
        ]
        if not known or not np.isfinite(embeddings).all():
            return {}
        # After calibration, so that recipes are not ranked by how sure they sound.
        return {
            "validation_loss": float(np.mean([fit_weights([x], y)[1] for x, y in known])),
            "validation_f1": float(
                np.mean([macro_f1(y, x.argmax(1), x.shape[1]) for x, y in known])
            ),
        }

    groups: list[dict[str, Any]] = [
        {"params": list(network.backbone.parameters())},
        {"params": list(network.head.parameters()), "lr": member.learning_rate * _HEAD_SPEED},
    ]
    decay = 0 if as_paper else member.weight_decay  # Without decay, AdamW is Adam.
    optimizer = torch.optim.AdamW(groups, member.learning_rate, weight_decay=decay, fused=True)
    return fit(network, optimizer, loss_at, validate, schedule, on_epoch)


def _loss(logits: list[Tensor], labels: Tensor, smoothing: float) -> Tensor:
    """The mean over targets, each over the chips that have a label for it."""
    losses = [
        cross_entropy(x, y, ignore_index=UNLABELLED, reduction="sum", label_smoothing=smoothing)
        / (y != UNLABELLED).sum().clamp(min=1)
        for x, y in zip(logits, labels.T, strict=True)
    ]
    return torch.stack(losses).mean()


def _sampling_weights(labels: NDArray[Any], balance: float) -> NDArray[Any]:
    """A chip is drawn as often as the rarest of its classes asks."""
    weights = np.zeros(len(labels))
    for column in labels.T:
        known = column != UNLABELLED
        rarity = np.bincount(column[known])[column[known]] ** -float(balance)
        weights[known] = np.maximum(weights[known], rarity / rarity.mean())
    return weights
