"""What a segmenter is asked to get right. Pixels that nobody labelled count for nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from roofsight_geo.instances import BUILDING, FIRST_CLASS, INTERIOR
from roofsight_models.segment.member import Loss

_RIM_WEIGHT = 2.0


@dataclass(frozen=True)
class Truth:
    """Each is (n, rows, columns)."""

    known: Tensor
    building: Tensor
    interior: Tensor
    label: Tensor
    """-1 for the background, and for a building with no class."""


def instance_loss(logits: Tensor, truth: Truth) -> Tensor:
    """Cross-entropy and Dice for buildings and for interiors, and cross-entropy for classes."""
    known, total = truth.known.float(), logits.new_zeros(())
    # The rim is all that keeps neighbours apart, and is a small share of the pixels.
    rim = known * (1 + (_RIM_WEIGHT - 1) * (truth.building & ~truth.interior))
    for layer, wanted, weight in (
        (BUILDING, truth.building, known),
        (INTERIOR, truth.interior, rim),
    ):
        x, y = logits[:, layer], wanted.float()
        entropy = functional.binary_cross_entropy_with_logits(x, y, weight, reduction="sum")
        chance = x.sigmoid() * known
        dice = (2 * (chance * y).sum() + 1) / (chance.sum() + (y * known).sum() + 1)
        total = total + entropy / weight.sum().clamp(min=1) + 1 - dice
    if logits.shape[1] > FIRST_CLASS:
        label = truth.label.masked_fill(~truth.known, -1)
        counts = torch.bincount(label[label >= 0], minlength=logits.shape[1] - FIRST_CLASS)
        balance = counts.clamp(min=1).float() ** -0.5
        classes = functional.cross_entropy(
            logits[:, FIRST_CLASS:], label, balance, ignore_index=-1, reduction="sum"
        )
        total = total + 0.5 * classes / (balance * counts).sum().clamp(min=1e-6)
    return total


def paper_loss(logits: Tensor, truth: Truth, kinds: Sequence[Loss]) -> Tensor:
    """Over the background and the classes. A building with no class is only not background."""
    x = logits.permute(0, 2, 3, 1)[truth.known]
    building, label = truth.building[truth.known], truth.label[truth.known]
    vague = building & (label < 0) & (x.shape[1] > 2)
    y, sure = torch.where(building, label.clamp(min=0) + 1, 0)[~vague], x[~vague]
    total = (x[vague].logsumexp(dim=1) - x[vague, 1:].logsumexp(dim=1)).sum()
    for kind in kinds:
        if kind == "hinge":
            each = functional.multi_margin_loss(sure, y, reduction="none") if len(y) else y
        elif kind == "soft_margin":
            wanted = functional.one_hot(y, x.shape[1])
            each = functional.multilabel_soft_margin_loss(sure, wanted, reduction="none")
        else:
            each = functional.cross_entropy(sure, y, reduction="none")
            each = each * (1 - (-each).exp()) ** 2 if kind == "focal" else each
        total = total + each.sum()
    return total / max(len(x), 1)
