"""What each preset makes of the settings that are ``auto``."""

from typing import Any, TypeVar

from roofsight_geo.rasters import IMAGE
from roofsight_geo.views import View
from roofsight_models.classify.member import Member, epochs_for
from roofsight_models.segment.member import FCN, SCRATCH
from roofsight_pipelines.params import Params

T = TypeVar("T")

FAST_SIZES = (64, 96, 128)
_CONVNEXT, _DINO = "convnext_tiny.fb_in22k", "vit_small_patch14_dinov2.lvd142m"
BACKBONES: dict[str, dict[str, list[str]]] = {
    "classify": {
        "fast": [_CONVNEXT],
        "accurate": [_CONVNEXT, _DINO],
        "paper": ["resnet50.tv_in1k", "inception_v3.tv_in1k", "efficientnet_b0.ra_in1k"],
    },
    "segment": {
        "fast": [_CONVNEXT],
        "accurate": [_CONVNEXT],
        "paper": [FCN, SCRATCH, "vgg11.tv_in1k", "vgg16.tv_in1k"],
    },
    "spectral": {"fast": [], "accurate": [], "paper": []},
}
SPECTRAL_TRIALS = {"fast": 12, "accurate": 60}
_FUSION_TRIALS = {"fast": 4, "accurate": 12, "paper": None}


def chosen(value: T | str, otherwise: T) -> T:
    return otherwise if value == "auto" else value  # type: ignore[return-value]


def backbones(params: Params) -> list[str]:
    named = chosen(params.train.backbone, BACKBONES[params.task][params.preset])
    return [named] if isinstance(named, str) else list(dict.fromkeys(named))


def fusion_trials(params: Params) -> int | None:
    return chosen(params.fusion.trials, _FUSION_TRIALS[params.preset])


def view_for(params: Params, source: str, size: int) -> View:
    if params.preset == "paper":
        layers: Any = "rgb" if source == IMAGE else "ndsm"
        return View(layers=layers, crop="padded", size=size, grow=chosen(params.chips.grow, 1.5))
    layers = "rgb" if source == IMAGE else "relief"
    return View(layers=layers, crop="tight", size=size, grow=chosen(params.chips.grow, 1.15))


def usual_rate(backbone: str) -> float:
    """timm's ``a1`` weights hardly move at a rate that would wreck a transformer."""
    return 5e-4 if ".a1_" in backbone else 2e-5 if backbone.startswith("vit_") else 1e-4


def member_for(
    params: Params, source: str, backbone: str, size: int, count: int, **changes: Any
) -> Member:
    """A network for every target, on ``count`` training buildings."""
    train, as_paper = params.train, params.preset == "paper"
    if "patch14" in backbone:  # A whole number of patches, and of margin pixels.
        size = round(size / 28) * 28
    if backbone.startswith("inception"):  # Its grid runs out below this.
        size = max(size, 76)
    epochs = 30 if as_paper else epochs_for(count, backbone)
    settled = {
        "view": view_for(params, source, size),
        "backbone": backbone,
        "targets": params.labels.targets,
        "recipe": "paper" if as_paper else "fast",
        "epochs": chosen(train.epochs, epochs),
        "learning_rate": chosen(train.learning_rate, usual_rate(backbone)),
    }
    return Member.model_validate(train.model_dump(exclude={"start"}) | settled | changes)


def paper_members(params: Params, sources: list[str], count: int) -> list[Member]:
    """Each backbone, on each source, for each target."""
    return [
        member_for(
            params,
            source,
            name,
            chosen(params.chips.size, 299 if name.startswith("inception") else 224),
            count,
            targets=[target],
        )
        for target in params.labels.targets
        for source in sources
        for name in backbones(params)
    ]
