"""A timm backbone with one linear head for each target."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from roofsight_geo.views import View
from roofsight_models.classify.member import Member
from roofsight_models.hardware import choose_device, choose_precision
from roofsight_models.weights import pretrained

_NDSM_MEAN_M, _NDSM_SPREAD_M = 3.0, 4.0


class RoofNetwork(nn.Module):
    """Takes chips (n, size, size, layers), and gives each target's logits."""

    mean: Tensor
    spread: Tensor

    def __init__(
        self,
        backbone: str,
        view: View,
        widths: Sequence[int],
        weights: Path | None = None,
        dropout: float = 0,
    ) -> None:
        super().__init__()
        torch.manual_seed(0)  # For layers that the pretrained weights do not fill.
        config, layers = timm.get_pretrained_cfg(backbone), view.shape()[2]
        options: dict[str, Any] = {"img_size": view.size} if config.fixed_input_size else {}
        with pretrained(backbone, weights) as common:
            self.backbone: Any = timm.create_model(
                backbone, num_classes=0, in_chans=layers, **options, **common
            )
        if layers == 1:  # timm adds up the first layer's colours, and the paper averages them.
            next(m for m in self.backbone.modules() if isinstance(m, nn.Conv2d)).weight.data /= 3
        self.widths, self.dropout = list(widths), nn.Dropout(dropout)
        self.head = nn.Linear(self.backbone.head_hidden_size, sum(widths))
        # A head that starts undecided sends no noise back into the pretrained features.
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        # The normalisation travels with the weights.
        for name, colour, metres in (
            ("mean", config.mean, _NDSM_MEAN_M),
            ("spread", config.std, _NDSM_SPREAD_M),
        ):
            values = torch.tensor([metres]) if layers == 1 else 255 * torch.tensor(colour)
            self.register_buffer(name, values.view(1, -1, 1, 1))

    def embed(self, chips: Tensor, flips: bool = False) -> Tensor:
        """The pooled features; with ``flips``, their mean over the chip's four mirror images."""
        pixels = (chips.float().permute(0, 3, 1, 2) - self.mean) / self.spread
        if not flips:
            return self.backbone(pixels)  # type: ignore[no-any-return]
        mirrored = torch.cat([pixels, pixels.flip(2), pixels.flip(3), pixels.flip(2, 3)])
        return self.backbone(mirrored).view(4, -1, self.head.in_features).mean(dim=0)  # type: ignore[no-any-return]

    def logits(self, embedding: Tensor) -> list[Tensor]:
        return list(torch.split(self.head(self.dropout(embedding)).float(), self.widths, dim=1))

    def forward(self, chips: Tensor) -> list[Tensor]:
        return self.logits(self.embed(chips))

    @torch.no_grad()
    def embeddings(
        self, chips: Any, rows: NDArray[Any], flips: bool = False
    ) -> NDArray[np.float32]:
        """Those of some rows of an array that may be memory-mapped."""
        self.eval()
        parts = [torch.zeros(0, self.head.in_features)]
        for start in range(0, len(rows), 32):
            batch = torch.from_numpy(chips[rows[start : start + 32]]).to(self.mean.device)
            parts.append(self.embed(batch, flips).float().cpu())
        return np.asarray(torch.cat(parts).numpy())

    def frozen_features(self, chips: Any, device: str) -> NDArray[np.float32]:
        """Embeddings for a probe, in the fastest precision of that device."""
        where = choose_device(device)
        precision = choose_precision("auto", where)
        with torch.autocast(where.type, precision, enabled=precision != torch.float32):
            return self.to(where).embeddings(chips, np.arange(len(chips)))

    @torch.no_grad()
    def logits_of(self, embeddings: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        self.eval()
        return [
            part.cpu().numpy()
            for part in self.logits(torch.from_numpy(embeddings).to(self.mean.device))
        ]


def build_network(
    member: Member, classes: dict[str, list[str]], weights: Path | None = None
) -> RoofNetwork:
    dropout = 0.5 if member.recipe == "paper" and member.backbone.startswith("resnet50") else 0
    widths = [len(classes[target]) for target in member.targets]
    return RoofNetwork(member.backbone, member.view, widths, weights, dropout)
