"""Train members, each at most once: a trial's network serves again as part of the model."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch
from optuna import TrialPruned

from roofsight_core.digests import data_digest
from roofsight_core.documents import read_document
from roofsight_core.files import write_json
from roofsight_core.progress import note
from roofsight_models.hardware import choose_device, choose_precision
from roofsight_models.loop import Epoch
from roofsight_models.weights import carry_over, find_weights, load_module, save_module


class Diverged(Exception):
    """The loss is no longer a number."""


class Recipe(Protocol):
    """One network, and how it is trained."""

    @property
    def title(self) -> str: ...
    @property
    def pretrained(self) -> str | None: ...
    @property
    def precision(self) -> str: ...
    def model_dump(self) -> dict[str, Any]: ...


class Course(Protocol):
    """What a task teaches its networks from."""

    @property
    def summary(self) -> str: ...
    def build(self, member: Any, weights: Path | None = None) -> Any: ...
    def teach(
        self,
        network: Any,
        member: Any,
        device: torch.device,
        checkpoint: Path,
        on_epoch: Callable[[Epoch], None],
    ) -> list[Epoch]: ...


@dataclass(frozen=True)
class Workshop:
    folder: Path
    """For checkpoints and finished networks. It belongs to one state of the data and the code."""
    weights: Path | None
    device: str
    start: Callable[[Any], tuple[Path, bool] | None]
    """A trained network for a member to start from, and whether its classes are the same."""

    def hardware(self, precision: str) -> str:
        device = choose_device(self.device)
        return f"{device.type}, {str(choose_precision(precision, device)).removeprefix('torch.')}"

    def train(
        self, member: Recipe, course: Course, on_epoch: Callable[[Epoch], None]
    ) -> tuple[Any, list[Epoch]]:
        device, key = choose_device(self.device), data_digest(member.model_dump())[:16]
        finished, record = self.folder / f"{key}.safetensors", self.folder / f"{key}.json"
        if record.exists():
            load_module(network := course.build(member), finished)
            return network.to(device), read_document(record)
        weights = find_weights(member.pretrained, self.weights) if member.pretrained else None
        network = course.build(member, weights)
        if start := self.start(member):
            carry_over(network, *start)
        note(f"Training {member.title} on {course.summary} ({self.hardware(member.precision)}).")
        checkpoint = self.folder / f"checkpoint-{key}-{device.type}.pt"

        def watch(epoch: Epoch) -> None:
            if not math.isfinite(epoch["train_loss"]):
                raise Diverged
            on_epoch(epoch)

        try:
            history = course.teach(network, member, device, checkpoint, watch)
        except (Diverged, TrialPruned):
            checkpoint.unlink(missing_ok=True)
            raise
        save_module(network, finished)
        write_json(record, history)
        checkpoint.unlink(missing_ok=True)
        return network, history
