"""One network of a model: what it sees, what it predicts and how it is trained."""

import math
from typing import Literal

from roofsight_core.documents import Strict
from roofsight_geo.views import View


class Member(Strict):
    view: View
    backbone: str
    targets: list[str]
    recipe: Literal["fast", "paper"]
    """AdamW, one cycle, balanced draws and varied light; or the paper's Adam, plateau schedule,
    flips and rotations, which ignore ``weight_decay`` to ``light``."""
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    label_smoothing: float
    balance: float
    shift_m: float
    light: float
    precision: str
    seed: int

    @property
    def pretrained(self) -> str:
        return self.backbone

    @property
    def title(self) -> str:
        return f"{self.view.source} {self.backbone.split('.')[0]} {self.view.size} px"


def epochs_for(count: int, backbone: str) -> int:
    """More passes for a few labels, which need the steps, and fewer for very many."""
    usual = 10 if backbone.startswith("vit_") else 16
    return max(3, min(max(usual, math.ceil(250 * usual / count)), math.ceil(150_000 / count), 60))
