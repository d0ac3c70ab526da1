"""Fine-tune a network on chips whose labels may be missing or very unbalanced."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy

from roofsight_metrics.calibration import fit_temperature
from roofsight_metrics.scores import macro_f1
from roofsight_models.classify.augment import jostle, relight
from roofsight_models.classify.network import RoofNetwork
from roofsight_models.loop import Epoch, Schedule, fit

UNLABELLED = -1
_HEAD_SPEED = 10


@dataclass(frozen=True)
class Examples:
    chips: NDArray[np.uint8]
    """Every chip of the project, with its margin. It may be memory-mapped."""
    rows: NDArray[Any]
    """The chips that belong to this set."""
    labels: NDArray[Any]
    """(rows, targets) class numbers."""
    pixel_m: NDArray[Any]
    """(rows, 2): the ground that one pixel of each chip spans, across and down."""

    def middles(self, chosen: Any, size: int) -> NDArray[np.uint8]:
        """Chips as scoring would cut them."""
        start = (self.chips.shape[1] - size) // 2
        return self.chips[self.rows[chosen], start : start + size, start : start + size]


@dataclass(frozen=True)
class Recipe:
    size: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    label_smoothing: float
    balance: float
    shift_m: float
    light: float


def epochs_for(count: int) -> int:
    """Twelve passes; more for a few labels, which need the steps, and fewer for very many."""
    return max(3, min(max(12, math.ceil(4000 / count)), math.ceil(150_000 / count), 60))


def train_classifier(
    network: RoofNetwork,
    train: Examples,
    validation: Examples,
    recipe: Recipe,
    schedule: Schedule,
    on_epoch: Callable[[Epoch], None],
) -> list[Epoch]:
    """Train in place, then calibrate on the validation chips."""
    device = schedule.device
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    labels = torch.from_numpy(train.labels).to(device)
    shift_px = torch.from_numpy(recipe.shift_m / train.pixel_m).float()
    weights = _sampling_weights(train.labels, recipe.balance)

    @lru_cache(maxsize=1)
    def batches(epoch: int) -> NDArray[Any]:
        # Evenly spaced draws: with balanced classes, an epoch shows every chip just once.
        random = np.random.default_rng([schedule.seed, epoch])
        order = random.permutation(len(weights))
        count = schedule.steps_per_epoch * recipe.batch_size
        marks = (np.arange(count) + random.random()) / count * weights.sum()
        drawn = order[np.searchsorted(weights[order].cumsum(), marks).clip(max=len(order) - 1)]
        return np.asarray(random.permutation(drawn).reshape(-1, recipe.batch_size))

    def loss_at(epoch: int, step: int) -> Tensor:
        chosen = batches(epoch)[step]
        chips = torch.from_numpy(train.chips[train.rows[chosen]]).to(device)
        pixels = relight(jostle(chips, recipe.size, shift_px[chosen]), recipe.light)
        with schedule.autocast():
            logits = network.logits(pixels)
        return _loss(logits, labels[chosen], recipe.label_smoothing)

    @torch.no_grad()
    def held_out() -> list[tuple[NDArray[Any], NDArray[Any]]]:
        """For each target, the logits and classes of the validation chips that have a label."""
        parts = [torch.zeros(0, sum(network.widths))]
        for start in range(0, len(validation.rows), 128):
            chips = torch.from_numpy(validation.middles(slice(start, start + 128), recipe.size))
            with schedule.autocast():
                parts.append(torch.cat(network.logits(chips.to(device)), dim=1).cpu())
        pairs = zip(
            torch.split(torch.cat(parts), network.widths, 1), validation.labels.T, strict=True
        )
        return [(x.numpy()[y != UNLABELLED], y[y != UNLABELLED]) for x, y in pairs]

    def validate() -> Epoch:
        pairs = [(x, y) for x, y in held_out() if len(y)]
        if not pairs:
            return {}
        losses = [float(cross_entropy(torch.tensor(x), torch.tensor(y))) for x, y in pairs]
        scores = [macro_f1(y, x.argmax(axis=1), x.shape[1]) for x, y in pairs]
        return {"validation_loss": float(np.mean(losses)), "validation_f1": float(np.mean(scores))}

    groups: list[dict[str, Any]] = [
        {"params": list(network.backbone.parameters())},
        {"params": list(network.head.parameters()), "lr": recipe.learning_rate * _HEAD_SPEED},
    ]
    optimizer = torch.optim.AdamW(
        groups, recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
    )
    history = fit(network, optimizer, loss_at, validate, schedule, on_epoch)
    if all(math.isfinite(figure) for figure in history[-1].values()):
        network.temperature.copy_(torch.tensor([fit_temperature(*pair) for pair in held_out()]))
    return history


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
