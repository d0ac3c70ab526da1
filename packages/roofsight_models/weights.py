"""Weights: pretrained ones from the Hugging Face hub or a folder, and our own in files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import timm
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn

from roofsight_core.documents import suggest
from roofsight_core.errors import InputError
from roofsight_core.files import atomic_file
from roofsight_core.progress import note

_HUB_FILE = "model.safetensors"


def weights_name(backbone: str) -> str:
    return f"{backbone}.safetensors"


def find_weights(backbone: str, folder: Path | None) -> Path:
    """The backbone's weights. The network is used only where no copy is at hand."""
    known = timm.list_pretrained()
    if backbone not in known:
        raise InputError(
            f"timm has no pretrained network '{backbone}'. {suggest(backbone, known)} "
            "See train.backbone in params.yaml."
        )
    fill = f"`roofsight weights --backbone {backbone} --out DIR` on a machine with internet"
    if folder is not None:
        if not (path := folder / weights_name(backbone)).is_file():
            raise InputError(f"{folder} has no pretrained weights for {backbone}. Run {fill}.")
        return path
    repository = timm.get_pretrained_cfg(backbone).hf_hub_id or f"timm/{backbone}"
    if isinstance(cached := try_to_load_from_cache(repository, _HUB_FILE), str):
        return Path(cached)
    note(f"Downloading the pretrained weights of {backbone} from the Hugging Face hub.")
    try:
        return Path(hf_hub_download(repository, _HUB_FILE))
    except Exception as error:  # The hub's client raises many kinds, which vary by version.
        raise InputError(
            f"The pretrained weights of {backbone} cannot be downloaded ({type(error).__name__}), "
            f"and a network does not learn roofs from noise. Connect to the internet, or run {fill}"
            " and name that folder in ROOFSIGHT_WEIGHTS or as machine.weights in params.yaml."
        ) from error


@contextmanager
def pretrained(backbone: str, weights: Path | None) -> Iterator[dict[str, Any]]:
    """The options with which timm builds a backbone, from ``weights`` if there are any."""
    options: dict[str, Any] = {"pretrained": weights is not None}
    if weights:
        options["pretrained_cfg_overlay"] = {"file": str(weights)}
    if backbone.startswith(("convnext", "vit_")):  # Deep enough to learn noisy labels by heart.
        options["drop_path_rate"] = 0.1
    try:
        yield options
    except SafetensorError as error:
        raise InputError(f"{weights} is damaged. Delete it and fetch it again.") from error


def save_module(module: nn.Module, path: Path) -> None:
    with atomic_file(path) as draft:
        save_file({name: v.cpu().contiguous() for name, v in module.state_dict().items()}, draft)


def load_module(module: nn.Module, path: Path) -> None:
    module.load_state_dict(load_file(path))


def carry_over(module: nn.Module, path: Path, with_head: bool) -> None:
    """Load the layers that fit. The last one is kept only if it scores the same classes."""
    own, fitting = module.state_dict(), {}
    for name, tensor in load_file(path).items():
        is_head = name.startswith("head.") or "segmentation_head" in name
        if name in own and own[name].shape == tensor.shape and (with_head or not is_head):
            fitting[name] = tensor
    module.load_state_dict(fitting, strict=False)
