"""Vary a whole batch of chips at once, as other flights and other mappers would."""

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample


def jostle(chips: Tensor, size: int, shift_px: Tensor) -> Tensor:
    """Crop chips that have a margin to ``size``, flipped, turned and, half of them, off centre.

    ``shift_px`` (n, 2) is how far a footprint may be off, across and down, in each chip's pixels.
    """
    count, device = len(chips), chips.device
    margin = (chips.shape[1] - size) // 2
    offset = torch.randn(count, 2) * shift_px / 2 * (torch.rand(count, 1) < 0.5)
    start = margin + offset.round().clamp(-margin, margin).long()
    steps = torch.arange(size)
    lines = start[..., None] + torch.where(torch.rand(count, 2, 1) < 0.5, steps, steps.flip(0))
    columns, rows = lines.to(device).unbind(1)
    cropped = chips[
        torch.arange(count, device=device)[:, None, None], rows[..., None], columns[:, None]
    ]
    turned = (torch.rand(count, 1, 1, 1) < 0.5).to(device)
    return torch.where(turned, cropped.transpose(1, 2), cropped)


def relight(chips: Tensor, strength: float) -> Tensor:
    """Vary exposure, contrast, colour cast and saturation. Values stay within 0 to 255."""

    def factor(channels: int, share: float) -> Tensor:
        draw = torch.rand(len(chips), 1, 1, channels) * 2 - 1
        return (draw * strength * share).exp().to(chips.device)

    pixels = (chips / 255) ** factor(1, 1) * factor(1, 1) * factor(3, 0.3)
    grey = pixels.mean(dim=-1, keepdim=True)
    return (grey + (pixels - grey) * factor(1, 1)).clamp(0, 1) * 255


def lose_patches(chips: Tensor) -> Tensor:
    """Blank a band across a quarter of the chips, as gaps in a survey's heights do."""
    count, side = chips.shape[:2]
    start, length = torch.rand(count, 1) * side, torch.rand(count, 1) * 0.35 * side
    steps = torch.arange(side)
    lost = (steps >= start) & (steps < start + length) & (torch.rand(count, 1) < 0.25)
    return chips * ~lost.to(chips.device)[:, :, None, None]


def flip_and_rotate(chips: Tensor) -> Tensor:
    """The paper's augmentation: random flips, and rotations of up to 90 degrees either way."""
    angle = (torch.rand(len(chips)) - 0.5) * torch.pi
    cos, sin, zero = angle.cos(), angle.sin(), torch.zeros_like(angle)
    flips = torch.randint(2, (len(chips), 2, 1)) * 2 - 1
    matrix = torch.stack([cos, -sin, zero, sin, cos, zero], dim=1).view(-1, 2, 3) * flips
    pixels = chips.float().permute(0, 3, 1, 2)
    grid = affine_grid(matrix.to(chips.device), list(pixels.shape), align_corners=False)
    return grid_sample(pixels, grid, align_corners=False).permute(0, 2, 3, 1)
