"""A U-Net from segmentation-models-pytorch, or the paper's plain FCN, over windows of ground."""

from pathlib import Path
from typing import Any

import segmentation_models_pytorch as smp
import timm
import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from roofsight_core.errors import InputError
from roofsight_geo.instances import FIRST_CLASS
from roofsight_models.segment.member import FCN, SCRATCH, Segmenter
from roofsight_models.weights import pretrained

_LIGHT_DECODER = (192, 96, 64, 32, 16)
_TERNAUS_DECODER = (256, 256, 128, 64, 32)


class SegmentNetwork(nn.Module):
    """Takes windows (n, rows, columns, layers). ``classes`` may be 0."""

    mean: Tensor
    spread: Tensor

    def __init__(self, member: Segmenter, classes: int, weights: Path | None = None) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.classes, self.as_paper, self.flips = classes, member.recipe == "paper", False
        layers = 3 + 2 * (len(member.views) - 1)
        outputs = 1 + max(classes, 1) if self.as_paper else FIRST_CLASS + classes
        backbone = "vgg11.tv_in1k" if member.backbone in (FCN, SCRATCH) else member.backbone
        self.model: Any = (
            _fcn(layers, outputs)
            if member.backbone == FCN
            else _unet(
                backbone, layers, outputs, weights, self.as_paper, member.backbone == SCRATCH
            )
        )
        config = timm.get_pretrained_cfg(backbone)
        for name, colour in (("mean", config.mean), ("spread", config.std)):
            self.register_buffer(name, 255 * torch.tensor(colour).view(1, -1, 1, 1))

    def logits(self, colours: Tensor, heights: Tensor | None = None) -> Tensor:
        """(n, outputs, rows, columns): building and interior, or background; then classes."""
        pixels = (colours.float().permute(0, 3, 1, 2) - self.mean) / self.spread
        if heights is not None:  # A gap is zero in both layers, and so says nothing.
            metres = heights.float().permute(0, 3, 1, 2)
            known = (metres >= 0).float()
            pixels = torch.cat(
                [pixels, known * (metres.clamp(min=0).log1p() * 2 - 2), known], dim=1
            )
        return self.model(pixels).float()  # type: ignore[no-any-return]

    def forward(self, *windows: Tensor) -> tuple[Tensor]:
        """Probabilities (n, rows, columns, layers) of a building, an interior and each class."""
        logits = self.logits(*windows)
        for axes in ((1,), (2,), (1, 2)) if self.flips else ():
            mirrored = self.logits(*(each.flip(axes) for each in windows))
            logits = logits + mirrored.flip([axis + 1 for axis in axes])
        logits = logits / 4 if self.flips else logits
        if self.as_paper:
            # A pixel is its likeliest class, and only a change of class parts two buildings.
            best, chosen = logits[:, 1:].max(dim=1, keepdim=True)
            building, names = (best - logits[:, :1]).sigmoid(), chosen.float()
            alike = max_pool2d(names, 3, 1, 1) == -max_pool2d(-names, 3, 1, 1)
            layers = [building, building * alike, logits[:, 1:].softmax(dim=1)]
        else:
            layers = [logits[:, :1].sigmoid(), logits[:, 1:2].sigmoid()]
            layers += [logits[:, FIRST_CLASS:].softmax(dim=1)] if self.classes else []
        return (torch.cat(layers[: 2 + bool(self.classes)], dim=1).permute(0, 2, 3, 1),)


def _unet(
    backbone: str, layers: int, outputs: int, weights: Path | None, as_paper: bool, norm: bool
) -> nn.Module:
    with pretrained(backbone, weights) as options:
        try:
            return smp.Unet(  # type: ignore[no-any-return]
                f"tu-{backbone}",
                encoder_weights="given" if options.pop("pretrained") else None,
                decoder_channels=_TERNAUS_DECODER if as_paper else _LIGHT_DECODER,
                decoder_use_norm="batchnorm" if norm or not as_paper else False,
                in_channels=layers,
                classes=outputs,
                **options,
            )
        except (ValueError, IndexError, AssertionError) as error:
            raise InputError(
                f"{backbone} cannot be a U-Net's encoder. Set train.backbone to a convolutional "
                "network, such as convnext_tiny.fb_in22k."
            ) from error


def _fcn(layers: int, outputs: int) -> nn.Module:
    """Down to an eighth and straight up again, with no skip connections."""
    stages: list[nn.Module] = []
    for width in (32, 64, 128, 128):
        for stride in (2 if stages else 1, 1):
            stages += [nn.Conv2d(layers, width, 3, stride, 1), nn.BatchNorm2d(width), nn.ReLU()]
            layers = width
    upward = nn.Upsample(scale_factor=8, mode="bilinear")
    return nn.Sequential(*stages, nn.Conv2d(layers, outputs, 1), upward)
