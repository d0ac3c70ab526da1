"""Train members, each at most once: a trial's network serves again as part of the model."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from optuna import TrialPruned

from roofsight_core.digests import data_digest
from roofsight_core.documents import read_document
from roofsight_core.files import write_json
from roofsight_core.progress import counted, note
from roofsight_models.classify.member import Member
from roofsight_models.classify.network import RoofNetwork, load_module, save_module
from roofsight_models.classify.training import Examples, train_member
from roofsight_models.hardware import choose_device, choose_precision
from roofsight_models.loop import Epoch
from roofsight_models.weights import find_weights


class Diverged(Exception):
    """The loss is no longer a number."""


def build_network(
    member: Member, classes: dict[str, list[str]], weights: Path | None = None
) -> RoofNetwork:
    dropout = 0.5 if member.recipe == "paper" and member.backbone.startswith("resnet50") else 0
    widths = [len(classes[target]) for target in member.targets]
    return RoofNetwork(member.backbone, member.view, widths, weights, dropout)


@dataclass(frozen=True)
class Workshop:
    folder: Path
    """For checkpoints and finished networks. It belongs to one state of the data and the code."""
    classes: dict[str, list[str]]
    weights: Path | None
    device: str

    def hardware(self, precision: str) -> str:
        device = choose_device(self.device)
        return f"{device.type}, {str(choose_precision(precision, device)).removeprefix('torch.')}"

    def train(
        self, member: Member, examples: Examples, on_epoch: Callable[[Epoch], None]
    ) -> tuple[RoofNetwork, list[Epoch]]:
        device, key = choose_device(self.device), data_digest(member.model_dump())[:16]
        finished, record = self.folder / f"{key}.safetensors", self.folder / f"{key}.json"
        if record.exists():
            load_module(network := build_network(member, self.classes), finished)
            return network.to(device), read_document(record)
        network = build_network(member, self.classes, find_weights(member.backbone, self.weights))
        chips = counted(len(examples.train), "chip")
        note(
            f"Training {member.title} for {', '.join(member.targets)} "
            f"on {chips} ({self.hardware(member.precision)})."
        )
        checkpoint = self.folder / f"checkpoint-{key}-{device.type}.pt"

        def watch(epoch: Epoch) -> None:
            if not math.isfinite(epoch["train_loss"]):
                raise Diverged
            on_epoch(epoch)

        try:
            history = train_member(network, member, examples, device, checkpoint, watch)
        except (Diverged, TrialPruned):
            checkpoint.unlink(missing_ok=True)
            raise
        save_module(network, finished)
        write_json(record, history)
        checkpoint.unlink(missing_ok=True)
        return network, history
