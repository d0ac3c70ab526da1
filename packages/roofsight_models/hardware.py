"""Choose the device and the precision to train with."""

import torch

from roofsight_core.errors import InputError


def choose_device(wanted: str) -> torch.device:
    if wanted == "cuda" and not torch.cuda.is_available():
        raise InputError("machine.device is cuda, but no CUDA GPU was found. Set it to auto.")
    return torch.device("cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu")


def choose_precision(wanted: str, device: torch.device) -> torch.dtype:
    """Sixteen bits only where the hardware has instructions for them: emulated, they are slower."""
    if wanted != "auto":
        return {"float32": torch.float32, "bfloat16": torch.bfloat16}[wanted]
    if device.type == "cuda":
        generation = torch.cuda.get_device_capability(device)[0]
        return {7: torch.float16}.get(
            generation, torch.bfloat16 if generation > 7 else torch.float32
        )
    native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32
