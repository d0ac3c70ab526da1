"""A whole model as one module: networks, classifiers on their outputs, and how they are blended."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor, nn

from roofsight_core.documents import Strict
from roofsight_geo.rasters import HEIGHTS, IMAGE
from roofsight_geo.reading import GEOMETRY, HAS_HEIGHTS, input_shapes
from roofsight_geo.views import View
from roofsight_models.classify.heads import Head
from roofsight_models.classify.member import Member
from roofsight_models.classify.network import build_network
from roofsight_models.familiarity import Familiarity
from roofsight_models.weights import load_module


class Expert(Strict):
    """One opinion on one target."""

    title: str
    kind: Literal["network", "mean softmax", "stacked softmax", "features"]
    members: list[int]
    geometry: bool = False
    """Whether the geometric features follow the members' embeddings."""
    head: str | None = None


class Update(Strict):
    prior: list[float]
    """What heights say on average, which is no news."""
    visible: list[float]
    """From 0 to 1, how well imagery knows each class. Where it only guesses, its dissent from the
    heights is a mistake, not a sign that the roof has changed."""


class Blend(Strict):
    """How a target's experts combine. Weights are on log-probabilities, by the expert's number."""

    experts: list[Expert]
    image: dict[int, float]
    heights: dict[int, float]
    """The experts that need heights."""
    update: Update | None
    """How heights update the imagery's opinion. With None, they replace it."""
    sharpness: tuple[float, float] = (1, 1)
    """The powers that calibrate the result, without heights and with them."""

    def chosen(self) -> list[Expert]:
        return [self.experts[number] for number in self.image | self.heights]


class Fusion(Strict):
    blends: dict[str, Blend]
    flips: list[bool]
    """For each member."""
    stale: float
    """The chance that heights no longer show a roof as the imagery does."""


def expert_features(
    expert: Expert,
    embeddings: Mapping[int, Tensor],
    logits: Mapping[int, Tensor],
    geometry: Tensor | None,
) -> Tensor:
    """What the expert's classifier reads."""
    if expert.kind == "stacked softmax":
        return torch.cat([logits[member].softmax(dim=1) for member in expert.members], dim=1)
    parts = [embeddings[member] for member in expert.members]
    return torch.cat(
        [*parts, *([geometry] if expert.geometry and geometry is not None else [])], dim=1
    )


def expert_opinion(
    expert: Expert,
    heads: Mapping[str, nn.Module] | nn.ModuleDict,
    embeddings: Mapping[int, Tensor],
    logits: Mapping[int, Tensor],
    geometry: Tensor | None,
) -> Tensor:
    """Log-probabilities, up to a constant."""
    if expert.head:
        return heads[expert.head](expert_features(expert, embeddings, logits, geometry))  # type: ignore[no-any-return]
    if expert.kind == "network":
        return logits[expert.members[0]]
    return (
        torch.stack([logits[m].softmax(dim=1) for m in expert.members]).mean(dim=0) + 1e-9
    ).log()


def update_with_heights(image: Tensor, heights: Tensor, update: Update, stale: float) -> Tensor:
    """Bayes' rule, where the heights may be older than what has happened to the roof.

    Stale heights say nothing, so they can never rule out a class that imagery plainly shows.
    """
    prior, visible = torch.tensor(update.prior), torch.tensor(update.visible)
    joint = image * ((1 - stale) * heights / prior + stale * visible) + 1e-12
    return joint / joint.sum(dim=1, keepdim=True)


def blended(blend: Blend, opinions: Mapping[int, Tensor], stale: float) -> list[Tensor | None]:
    """A target's calibrated probabilities without heights and with them, where it has such."""

    def mixed(weights: dict[int, float]) -> Tensor | None:
        parts = [opinions[number] * weight for number, weight in weights.items()]
        return torch.stack(parts).sum(dim=0).softmax(dim=1) if parts else None

    image, heights = mixed(blend.image), mixed(blend.heights)
    if blend.update and image is not None and heights is not None:
        heights = update_with_heights(image, heights, blend.update, stale)
    return [
        None if each is None else ((each + 1e-12).log() * power).softmax(dim=1)
        for each, power in zip((image, heights), blend.sharpness, strict=True)
    ]


class Ensemble(nn.Module):
    """Gives every target's probabilities side by side, then each building's novelty.

    It loads only what its blends use, unless it is asked for ``every`` expert.
    """

    familiarity: Familiarity

    def __init__(
        self,
        members: list[Member],
        classes: dict[str, list[str]],
        fusion: Fusion,
        networks: Path,
        heads: Path,
        every: bool = False,
    ) -> None:
        super().__init__()
        self.members, self.fusion, self.every = members, fusion, every
        experts = [e for b in fusion.blends.values() for e in (b.experts if every else b.chosen())]
        used = sorted({member for expert in experts for member in expert.members})
        self.networks = nn.ModuleDict({str(n): build_network(members[n], classes) for n in used})
        for number, network in self.networks.items():
            load_module(network, networks / f"{number}.safetensors")
        self.heads = nn.ModuleDict(
            {e.head: Head(load_file(heads / f"{e.head}.safetensors")) for e in experts if e.head}
        )
        views = [members[number].view for number in used]
        if any(expert.geometry for expert in experts):  # The features come with a view of heights.
            views.append(next(m.view for m in members if m.view.source == HEIGHTS))
        self.views: list[View] = list(dict.fromkeys(views))
        self.inputs = list(input_shapes(self.views))
        self._describer = next((n for n in used if members[n].view.source == IMAGE), None)
        self.eval()

    def opinions(self, inputs: Mapping[str, Tensor]) -> tuple[dict[str, dict[int, Tensor]], Tensor]:
        """By target, each expert's log-probabilities; and what describes each roof best."""
        embeddings: dict[int, Tensor] = {}
        logits: dict[str, dict[int, Tensor]] = {target: {} for target in self.fusion.blends}
        network: Any
        for name, network in self.networks.items():
            member = self.members[number := int(name)]
            embeddings[number] = network.embed(inputs[member.view.name], self.fusion.flips[number])
            for target, part in zip(
                member.targets, network.logits(embeddings[number]), strict=True
            ):
                logits[target][number] = part
        opinions = {
            target: {
                number: expert_opinion(
                    expert, self.heads, embeddings, logits[target], inputs.get(GEOMETRY)
                )
                for number, expert in enumerate(blend.experts)
                if self.every or number in blend.image | blend.heights
            }
            for target, blend in self.fusion.blends.items()
        }
        return opinions, inputs[GEOMETRY] if self._describer is None else embeddings[
            self._describer
        ]

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        inputs = dict(zip(self.inputs, tensors, strict=True))
        (opinions, described), answers = self.opinions(inputs), []
        for target, blend in self.fusion.blends.items():
            image, heights = blended(blend, opinions[target], self.fusion.stale)
            if image is not None and heights is not None:
                image = torch.where(inputs[HAS_HEIGHTS][:, None] > 0, heights, image)
            answers.append(heights if image is None else image)
        return torch.cat(answers, dim=1), self.familiarity(described)  # type: ignore[arg-type]

    @torch.no_grad()
    def describe(self, inputs: Mapping[str, NDArray[Any]]) -> NDArray[np.float32]:
        """What ``familiarity`` reads."""
        if (number := self._describer) is None:
            return inputs[GEOMETRY]
        network: Any = self.networks[str(number)]
        chips = inputs[self.members[number].view.name]
        return network.embeddings(chips, np.arange(len(chips)), self.fusion.flips[number])  # type: ignore[no-any-return]

    @torch.no_grad()
    def votes(self, inputs: Mapping[str, NDArray[Any]]) -> dict[tuple[str, int], NDArray[Any]]:
        """The class that each expert on each target would choose by itself."""
        opinions, _ = self.opinions({name: torch.from_numpy(a) for name, a in inputs.items()})
        return {
            (t, n): each.argmax(dim=1).numpy()
            for t, row in opinions.items()
            for n, each in row.items()
        }
