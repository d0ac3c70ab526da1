"""Train a segmenter."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from roofsight_core.progress import counted
from roofsight_models.classify.augment import relight
from roofsight_models.hardware import choose_precision
from roofsight_models.loop import Epoch, Schedule, fit
from roofsight_models.segment.losses import Truth, instance_loss, paper_loss
from roofsight_models.segment.member import Segmenter
from roofsight_models.segment.network import SegmentNetwork
from roofsight_models.segment.tiles import TRAINING, VALIDATING, Tiles

ROUNDS, _VALIDATED_TILES, _CONTEXT_PX = 8, 24, 32
_DECODER_SPEED = 8


@dataclass(frozen=True)
class Ground:
    tiles: Tiles
    classes: int

    @property
    def summary(self) -> str:
        return counted(len(self.tiles.holding(TRAINING)), "tile")

    def build(self, member: Segmenter, weights: Path | None = None) -> SegmentNetwork:
        return SegmentNetwork(member, self.classes, weights)

    def teach(
        self,
        network: SegmentNetwork,
        member: Segmenter,
        device: torch.device,
        checkpoint: Path,
        on_epoch: Callable[[Epoch], None],
    ) -> list[Epoch]:
        tiles, as_paper, rounds = self.tiles, member.recipe == "paper", min(ROUNDS, member.steps)
        steps, precision = (
            math.ceil(member.steps / rounds),
            choose_precision(member.precision, device),
        )
        rates = "constant" if as_paper else "one cycle"
        schedule = Schedule(rounds, steps, member.seed, device, precision, checkpoint, rates)
        network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        trained, validated = tiles.holding(TRAINING), tiles.holding(VALIDATING, _VALIDATED_TILES)

        def loss_of(inputs: list[Tensor], truth: Truth) -> tuple[Tensor, Tensor]:
            with schedule.autocast():
                logits = network.logits(*inputs)
            if as_paper:
                return paper_loss(logits, truth, member.losses), logits.argmax(dim=1) > 0
            return instance_loss(logits, truth), logits[:, 0] > 0

        def loss_at(epoch: int, step: int) -> Tensor:
            random = np.random.default_rng([member.seed, epoch, step])
            if as_paper:
                arrays = tiles.whole(random.permutation(trained)[: member.batch_size])
            else:
                arrays = tiles.crops(member.batch_size, member.crop_px, random)
            inputs, truth = tiles.batch(arrays, TRAINING, member.rim_px, device)
            inputs[0] = inputs[0] if as_paper else relight(inputs[0], member.light)
            return loss_of(inputs, truth)[0]

        @torch.no_grad()
        def validate() -> Epoch:
            start, sums = max(tiles.margin - _CONTEXT_PX, 0), np.zeros(4)
            inner = slice(start, tiles.side.shape[1] - start)
            for tile in validated:
                arrays = tiles.whole([tile], (inner, inner))
                inputs, truth = tiles.batch(arrays, VALIDATING, member.rim_px, device)
                (loss, found), known = loss_of(inputs, truth), truth.known
                parts = (known, known & found & truth.building, known & (found | truth.building))
                sums += [float(loss * known.sum()), *(float(each.sum()) for each in parts)]
            if not len(validated):
                return {}
            total, pixels, both, either = sums.tolist()
            return {"validation_loss": total / pixels, "validation_iou": both / max(either, 1)}

        old = {*network.model.encoder.parameters()} if member.pretrained else set()
        speed = 1 if as_paper else _DECODER_SPEED  # What starts from noise has further to go.
        groups: list[dict[str, Any]] = [
            {"params": own, "lr": member.learning_rate * (1 if is_old else speed)}
            for is_old in (True, False)
            if (own := [each for each in network.parameters() if (each in old) == is_old])
        ]
        decay = 0 if as_paper else member.weight_decay
        optimizer = torch.optim.AdamW(groups, weight_decay=decay, fused=True)
        return fit(network, optimizer, loss_at, validate, schedule, on_epoch)
