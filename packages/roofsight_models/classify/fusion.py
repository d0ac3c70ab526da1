"""Fit the classifiers that read the networks, and choose each target's blend on validation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax

from roofsight_geo.rasters import HEIGHTS, IMAGE
from roofsight_metrics.calibration import fit_weights
from roofsight_metrics.scores import class_f1, macro_f1
from roofsight_models.classify.classifiers import FAMILIES, FOREST, LOGISTIC, tune_classifier
from roofsight_models.classify.ensemble import (
    Blend,
    Expert,
    Update,
    expert_features,
    expert_opinion,
)
from roofsight_models.classify.heads import Head, to_head
from roofsight_models.classify.member import Member
from roofsight_models.tuning import Tuner

_LEAST_SHARE = 0.1


@dataclass
class Panel:
    """The experts on one target. Arrays have a row for every training and validation building."""

    target: str
    size: int
    labels: NDArray[Any]
    train: NDArray[np.bool_]
    validation: NDArray[np.bool_]
    """Both are of labelled buildings only."""
    shown: Mapping[str, NDArray[np.bool_]]
    """By source, the buildings that it shows."""
    members: Mapping[int, Member]
    embeddings: Mapping[int, NDArray[np.float32]]
    logits: Mapping[int, NDArray[np.float32]]
    geometry: NDArray[np.float32] | None
    tuner: Tuner
    trials: int | None
    minutes: float | None
    heads: dict[str, Head]
    """Shared between targets, and filled here."""
    experts: list[Expert] = field(default_factory=list)

    def networks(self, source: str) -> list[int]:
        """Seat each member that sees this source, and return the experts' numbers."""
        own = {n: member for n, member in self.members.items() if member.view.source == source}
        return [
            self.seat(Expert(title=m.title, kind="network", members=[n])) for n, m in own.items()
        ]

    def seat(self, expert: Expert, family: str | None = None) -> int:
        """Add an expert, with a classifier of ``family`` that is tuned on the training side."""
        if family:
            expert = expert.model_copy(
                update={"title": f"{expert.title}, {family}", "head": f"head{len(self.heads)}"}
            )
            rows = self.train & self._shown_to([expert])
            features = expert_features(expert, *self._tensors(rows)).numpy()
            features, alive = _without_noise(features)
            name = f"{self.target}: {expert.title}"
            pipeline = tune_classifier(
                self.tuner, name, family, features, self.labels[rows], self.trials, self.minutes
            )
            self.heads[str(expert.head)] = to_head(pipeline, features[:500], self.size, alive)
        self.experts.append(expert)
        return len(self.experts) - 1

    def held_out(self, numbers: Sequence[int]) -> tuple[list[NDArray[Any]], NDArray[Any]]:
        """Their opinions on the validation buildings that all of them see, and the truth."""
        experts = [self.experts[number] for number in numbers]
        rows = self.validation & self._shown_to(experts)
        return [self.opinion(number, rows).numpy() for number in numbers], self.labels[rows]

    def opinion(self, number: int, rows: NDArray[np.bool_]) -> torch.Tensor:
        return expert_opinion(self.experts[number], self.heads, *self._tensors(rows))

    def likeliest(self, numbers: Sequence[int], keep: int) -> list[int]:
        """Those with the least log loss on validation."""
        if len(numbers) <= keep:
            return list(numbers)
        opinions, truth = self.held_out(numbers)
        losses = [fit_weights([each], truth)[1] for each in opinions]
        return [numbers[index] for index in sorted(np.argsort(losses, kind="stable")[:keep])]

    def weigh(self, numbers: Sequence[int]) -> dict[int, float]:
        """Calibrated weights, without the experts that validation does not support."""
        if not numbers:
            return {}
        weights = fit_weights(*self.held_out(numbers))[0]
        if len(numbers) > 1 and weights.min() <= _LEAST_SHARE * weights.sum():
            return self.weigh([n for index, n in enumerate(numbers) if index != weights.argmin()])
        return dict(zip(numbers, weights.tolist(), strict=True))

    def best(self, numbers: Sequence[int]) -> int:
        """By macro F1 on validation, and then by log loss."""
        opinions, truth = self.held_out(numbers)
        if not len(truth):
            return numbers[0]
        ranks = [
            (-macro_f1(truth, each.argmax(axis=1), self.size), fit_weights([each], truth)[1])
            for each in opinions
        ]
        return numbers[ranks.index(min(ranks))]

    def _shown_to(self, experts: Sequence[Expert]) -> NDArray[np.bool_]:
        sources = {self.members[n].view.source for expert in experts for n in expert.members}
        sources |= {HEIGHTS for expert in experts if expert.geometry}
        return np.asarray(np.all([self.shown[source] for source in sources], axis=0))

    def _tensors(self, rows: NDArray[np.bool_]) -> tuple[Any, Any, Any]:
        embeddings, logits = (
            {n: torch.from_numpy(a[rows]) for n, a in each.items()}
            for each in (self.embeddings, self.logits)
        )
        return (
            embeddings,
            logits,
            None if self.geometry is None else torch.from_numpy(self.geometry[rows]),
        )


Choice = Callable[[Panel], Blend]
"""Picks and weighs a panel's experts by its validation rows, whichever those are."""


def stack(panel: Panel, keep: int | None) -> Choice:
    """Our own fusion: every weight comes from outputs that are held out from training."""
    image, heights, heads = panel.networks(IMAGE), panel.networks(HEIGHTS), []
    if heights:
        best = panel.experts[panel.best(heights)].members
        geometry = Expert(title="geometry", kind="features", members=[], geometry=True)
        beside = Expert(
            title="geometry beside the embedding", kind="features", members=best, geometry=True
        )
        heads = [
            panel.seat(geometry, LOGISTIC),
            panel.seat(geometry, FOREST),
            panel.seat(beside, LOGISTIC),
        ]

    def choose(panel: Panel) -> Blend:
        seen = panel.weigh(panel.likeliest(image, keep or len(image)))
        measured = panel.weigh(panel.likeliest(heights, keep or len(heights)) + heads)
        update = _update(panel, seen, measured) if image and heights else None
        return Blend(experts=panel.experts, image=seen, heights=measured, update=update)

    return choose


def _update(panel: Panel, image: dict[int, float], heights: dict[int, float]) -> Update:
    def blended(weights: dict[int, float]) -> tuple[NDArray[Any], NDArray[Any]]:
        opinions, truth = panel.held_out(list(weights))
        return softmax(np.tensordot(list(weights.values()), opinions, 1), axis=1), truth

    total = blended(heights)[0].sum(axis=0) + 1 / panel.size
    chances, truth = blended(image)
    # Two hits to begin with: a class with few labels counts as visible until shown otherwise.
    confusion = 2 * np.eye(panel.size)
    np.add.at(confusion, (truth, chances.argmax(axis=1)), 1)
    visible = np.interp(class_f1(confusion), (0.7, 0.9), (0.05, 1))
    return Update(prior=(total / total.sum()).tolist(), visible=visible.tolist())


def as_the_paper(panel: Panel) -> Choice:
    """Fuse the best network of each source in every way that the paper does, and keep the best."""
    sources, fused = [panel.networks(source) for source in (IMAGE, HEIGHTS)], []
    if all(sources):
        pair = [panel.experts[panel.best(numbers)].members[0] for numbers in sources]
        fused = [
            panel.seat(Expert(title=title, kind=kind, members=pair), family)  # type: ignore[arg-type]
            for title, kind, families in (
                ("feature-level", "features", FAMILIES),
                ("mean softmax", "mean softmax", [None]),
                ("stacked softmax", "stacked softmax", FAMILIES),
            )
            for family in families
        ]

    def choose(panel: Panel) -> Blend:
        image, heights = ([panel.best(numbers)] if numbers else [] for numbers in sources)
        if fused:
            winner = panel.best([*fused, *heights, *image])
            heights = [] if winner in image else [winner]
        seen, measured = panel.weigh(image), panel.weigh(heights)
        return Blend(experts=panel.experts, image=seen, heights=measured, update=None)

    return choose


def flips_help(
    plain: Sequence[NDArray[Any]], flipped: Sequence[NDArray[Any]], truths: Sequence[NDArray[Any]]
) -> bool:
    """They cost four times the work, so they must lower the validation loss by a twentieth."""
    before, after = (
        sum(fit_weights([x], y)[1] for x, y in zip(each, truths, strict=True))
        for each in (plain, flipped)
    )
    return after < 0.95 * before


def _without_noise(features: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Round each feature to a thousandth of its range, and zero those that hardly vary.

    Otherwise scalers and trees learn rounding noise, which differs between batches and machines.
    """
    low, span = features.min(axis=0), np.ptp(features, axis=0)
    alive = span > 1e-3 * (1 + np.abs(features).max(axis=0))
    grain = np.where(alive, span / 1000, 1)
    return (low + np.round((features - low) / grain) * grain) * alive, alive
