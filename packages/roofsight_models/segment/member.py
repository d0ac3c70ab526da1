"""One segmentation network: what it sees and how it is trained."""

from typing import Literal

from roofsight_core.documents import Strict
from roofsight_geo.views import View

FCN, SCRATCH = "fcn", "unet"
"""The paper's two baselines that have no pretrained encoder, named where a backbone would be."""
_TITLES = {FCN: "FCN", SCRATCH: "U-Net (no pretraining)", "vgg11": "TernausNet (VGG11 + U-Net)"}

Loss = Literal["cross_entropy", "hinge", "soft_margin", "focal"]


class Segmenter(Strict):
    views: list[View]
    """Colour, and then perhaps heights."""
    pixel_m: float
    rim_px: int
    backbone: str
    recipe: Literal["fast", "paper"]
    """Interiors beside buildings, on turned and relit crops; or the paper's one softmax over the
    classes and the background, on whole tiles as they are."""
    losses: list[Loss]
    """The paper's recipe adds these up."""
    steps: int
    batch_size: int
    crop_px: int
    learning_rate: float
    weight_decay: float
    light: float
    precision: str
    seed: int

    @property
    def pretrained(self) -> str | None:
        return None if self.backbone in (FCN, SCRATCH) else self.backbone

    @property
    def title(self) -> str:
        name = self.backbone.split(".")[0]
        return _TITLES.get(name, f"{name} + U-Net")
