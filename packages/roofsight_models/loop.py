"""The training loop that every task shares: seeded, in mixed precision, and resumable."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from roofsight_core.files import atomic_file
from roofsight_core.progress import note, progress_bar

Epoch = dict[str, float]

_WORK_PER_SAVE = 20


@dataclass(frozen=True)
class Schedule:
    epochs: int
    steps_per_epoch: int
    seed: int
    device: torch.device
    precision: torch.dtype
    checkpoint: Path
    rates: str = "one cycle"
    """Or "constant"; or "plateau", to lower the rate when the validation loss stalls."""

    def rate(self, step: int, history: list[Epoch]) -> float:
        """As a share of the peak."""
        if self.rates == "one cycle":
            return _one_cycle((step + 0.5) / (self.epochs * self.steps_per_epoch))
        return _plateau(history) if self.rates == "plateau" else 1.0

    def autocast(self) -> torch.autocast:
        mixed = self.precision != torch.float32
        return torch.autocast(self.device.type, self.precision if mixed else None, enabled=mixed)


def fit(
    network: nn.Module,
    optimizer: torch.optim.Optimizer,
    loss_at: Callable[[int, int], Tensor],
    validate: Callable[[], Epoch],
    schedule: Schedule,
    on_epoch: Callable[[Epoch], None],
) -> list[Epoch]:
    """Train, and return each epoch's figures.

    ``loss_at(epoch, step)`` draws its own batch. Torch is seeded anew at every step, so a run
    that carries on from its checkpoint ends exactly as an unbroken one does.
    """
    total = schedule.epochs * schedule.steps_per_epoch
    peaks = [group["lr"] for group in optimizer.param_groups]
    scaler = torch.amp.GradScaler(schedule.device.type, enabled=schedule.precision == torch.float16)
    parts: dict[str, Any] = {"network": network, "optimizer": optimizer, "scaler": scaler}
    done, loss_sum = 0, torch.zeros((), device=schedule.device)
    history: list[Epoch] = []
    if schedule.checkpoint.exists():
        state = torch.load(schedule.checkpoint, schedule.device, weights_only=True)
        for name, part in parts.items():
            part.load_state_dict(state[name])
        done, loss_sum, history = state["done"], state["loss_sum"], state["history"]
        note(f"Resuming training at step {done:,} of {total:,}.")

    save_at = time.monotonic() + 10
    with progress_bar("Training", total, "steps", done) as bar:
        for step in range(done, total):
            epoch, within = divmod(step, schedule.steps_per_epoch)
            torch.manual_seed(
                int(np.random.SeedSequence([schedule.seed, step]).generate_state(1)[0])
            )
            for group, peak in zip(optimizer.param_groups, peaks, strict=True):
                group["lr"] = peak * schedule.rate(step, history)
            network.train()
            loss = loss_at(epoch, within)
            optimizer.zero_grad()
            scaler.scale(loss).backward()  # type: ignore[no-untyped-call]
            scaler.step(optimizer)
            scaler.update()
            loss_sum += loss.detach()
            bar.update()

            if within + 1 == schedule.steps_per_epoch:
                network.eval()
                mean = float(loss_sum) / schedule.steps_per_epoch
                history.append({"epoch": epoch + 1, "train_loss": mean, **validate()})
                loss_sum.zero_()
                bar.set_postfix_str(f"epoch {epoch + 1}/{schedule.epochs}, loss {mean:.3f}", False)
                on_epoch(history[-1])
            # Save as often as costs a twentieth of the time, whatever the disk and the network.
            if (now := time.monotonic()) > save_at or step + 1 == schedule.steps_per_epoch:
                state = {name: part.state_dict() for name, part in parts.items()}
                state |= {"done": step + 1, "loss_sum": loss_sum, "history": history}
                with atomic_file(schedule.checkpoint) as draft:
                    torch.save(state, draft)
                save_at = now + (time.monotonic() - now) * _WORK_PER_SAVE
    network.eval()
    return history


def _one_cycle(progress: float) -> float:
    """Up from a twenty-fifth of the peak over the first fifth, then down to nothing."""
    if progress < 0.2:
        return float(0.04 + 0.96 * np.sin(progress / 0.2 * np.pi / 2) ** 2)
    return float(np.cos((progress - 0.2) / 0.8 * np.pi / 2) ** 2)


def _plateau(history: list[Epoch]) -> float:
    """A tenth of the rate, each time that seven epochs have brought no improvement."""
    factor, best, stalled = 1.0, np.inf, 0
    for epoch in history:
        loss = epoch.get("validation_loss", epoch["train_loss"])
        best, stalled = (loss, 0) if loss < best else (best, stalled + 1)
        if stalled == 7:
            factor, stalled = factor / 10, 0
    return factor
