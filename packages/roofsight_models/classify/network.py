"""A timm backbone with one linear head for each target."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from roofsight_core.errors import InputError


class RoofNetwork(nn.Module):
    """Takes RGB bytes (n, size, size, 3), and gives every target's probabilities side by side."""

    mean: Tensor
    spread: Tensor
    temperature: Tensor

    def __init__(
        self, backbone: str, size: int, widths: Sequence[int], weights: Path | None = None
    ) -> None:
        super().__init__()
        torch.manual_seed(0)  # For layers that the pretrained weights do not fill.
        config = timm.get_pretrained_cfg(backbone)
        options: dict[str, Any] = {"img_size": size} if config.fixed_input_size else {}
        if weights:
            options |= {"pretrained": True, "pretrained_cfg_overlay": {"file": str(weights)}}
        try:
            self.backbone: Any = timm.create_model(backbone, num_classes=0, **options)
        except SafetensorError as error:
            raise InputError(f"{weights} is damaged. Delete it and fetch it again.") from error
        self.widths = list(widths)
        self.head = nn.Linear(self.backbone.head_hidden_size, sum(widths))
        # A head that starts undecided sends no noise back into the pretrained features.
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        # The normalisation travels with the weights.
        self.register_buffer("mean", 255 * torch.tensor(config.mean).view(1, 3, 1, 1))
        self.register_buffer("spread", 255 * torch.tensor(config.std).view(1, 3, 1, 1))
        self.register_buffer("temperature", torch.ones(len(widths)))

    def logits(self, pixels: Tensor) -> list[Tensor]:
        """Each target's logits, from values 0 to 255 shaped (n, size, size, 3)."""
        features = self.backbone((pixels.float().permute(0, 3, 1, 2) - self.mean) / self.spread)
        return list(self.head(features).float().split(self.widths, dim=1))

    def forward(self, image: Tensor) -> Tensor:
        parts = enumerate(self.logits(image))
        return torch.cat([(part / self.temperature[i]).softmax(dim=1) for i, part in parts], dim=1)

    @torch.no_grad()
    def predict(self, chips: NDArray[np.uint8]) -> NDArray[np.float32]:
        return np.asarray(self.eval()(torch.from_numpy(chips)).numpy())

    def save(self, path: Path) -> None:
        save_file({name: v.cpu().contiguous() for name, v in self.state_dict().items()}, path)

    def load(self, path: Path) -> None:
        self.load_state_dict(load_file(path))
