"""Spectral classifiers, fitted by scikit-learn and kept as tensors so that they export."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from torch import Tensor, nn

from roofsight_models.familiarity import Familiarity
from roofsight_models.spectral import reduction
from roofsight_models.spectral.member import Spectral

UNCLASSIFIED = -1
_LEAST_REFLECTANCE, _ABSENT = 0.01, -50.0


@dataclass(frozen=True)
class Pixels:
    features: NDArray[np.float32]
    labels: NDArray[Any]
    groups: NDArray[Any]
    """Pixels of one group are alike, so they are never on both sides of a fold."""

    def __getitem__(self, rows: Any) -> "Pixels":
        return Pixels(self.features[rows], self.labels[rows], self.groups[rows])

    def thinned(self, most: int) -> "Pixels":
        """At random, with common classes giving way first."""
        sizes = np.bincount(self.labels)
        keys = np.random.default_rng(0).random(len(self.labels)) * np.sqrt(sizes[self.labels])
        return self[np.sort(np.argsort(keys)[:most])]


class SpectralModel(nn.Module):
    """From a member's bands (n, bands) to probabilities and a novelty."""

    familiarity: Familiarity

    def __init__(self, member: Spectral, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.member, self.sharpness = member, 1.0
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor)

    def reduced(self, spectra: Tensor) -> Tensor:
        own: Any = self
        values = (
            (spectra.clamp(min=0) + _LEAST_REFLECTANCE).log() if self.member.logarithm else spectra
        )
        return (values - own.centre) @ own.axes  # type: ignore[no-any-return]

    def logits(self, x: Tensor) -> Tensor:
        own: Any = self
        if self.member.classifier == "SAM":
            scores = -30 * spectral_angles(x, own.means)
        elif self.member.classifier == "ANN":
            scores = (x @ own.hidden + own.hidden_bias).sigmoid() @ own.weight + own.bias
        else:
            # The kernel's exponent as one product, since that is the bulk of scoring's work.
            terms = torch.cat(
                [x, (x * x).sum(dim=1, keepdim=True), torch.ones_like(x[:, :1])], dim=1
            )
            duels = (terms @ own.vectors).clamp(min=-30).exp() @ own.weight + own.bias
            lost = -nn.functional.softplus(3 * torch.cat([-duels, duels], dim=1))
            scores = lost @ own.sides / 3
        return scores @ own.classes + own.absent  # type: ignore[no-any-return]

    def forward(self, *spectra: Tensor) -> tuple[Tensor, Tensor]:
        """A spectral angle mapper's novelty passes 1 where it leaves a pixel unclassified."""
        own: Any = self
        chances = (self.logits(x := self.reduced(*spectra)) * self.sharpness).softmax(dim=1)
        if self.member.classifier == "SAM":
            return chances, spectral_angles(x, own.means).amin(dim=1) / self.member.angle
        return chances, self.familiarity(x)

    def describe(self, spectra: NDArray[Any]) -> NDArray[Any]:
        """What ``familiarity`` reads."""
        return np.asarray(self.reduced(torch.from_numpy(spectra)).numpy())

    @torch.no_grad()
    def scores(self, features: NDArray[Any]) -> NDArray[Any]:
        """Logits for rows of the whole table of pixels."""
        parts = torch.split(torch.from_numpy(features[:, self.member.bands]), 4096)
        return np.asarray(torch.cat([self.logits(self.reduced(part)) for part in parts]).numpy())

    @torch.no_grad()
    def predict(self, features: NDArray[Any]) -> NDArray[Any]:
        answers = self.scores(features).argmax(axis=1)
        if self.member.classifier == "SAM":
            answers[self(torch.from_numpy(features[:, self.member.bands]))[1] > 1] = UNCLASSIFIED
        return np.asarray(answers)


def spectral_angles(spectra: Tensor, references: Tensor) -> Tensor:
    unit = nn.functional.normalize
    return (unit(spectra, dim=1) @ unit(references, dim=1).T).clamp(-1, 1).acos()


def fit_spectral(member: Spectral, pixels: Pixels, size: int) -> SpectralModel:
    """``size`` is the number of classes, of which ``pixels`` may lack some."""
    x, y = pixels.features[:, member.bands].astype(float), pixels.labels
    x = np.log(x.clip(0) + _LEAST_REFLECTANCE) if member.logarithm else x
    centre, axes = _reduction(member, x, pixels)
    x, present = (x - centre) @ axes, np.unique(y)
    fit = {"SAM": _class_means, "ANN": _network, "SVM": _machine}[member.classifier]
    arrays = fit(member, x, y) | {"centre": centre, "axes": axes, "classes": np.eye(size)[present]}
    arrays["absent"] = np.where(np.isin(np.arange(size), present), 0, _ABSENT)
    tensors = {
        n: torch.tensor(np.ascontiguousarray(a), dtype=torch.float32) for n, a in arrays.items()
    }
    return SpectralModel(member, tensors)


def _reduction(member: Spectral, x: NDArray[Any], pixels: Pixels) -> tuple[Any, Any]:
    centre, spread = x.mean(axis=0), x.std(axis=0).clip(1e-9)
    if member.reduction in ("PCA", "MNF"):
        noise = reduction.noise_of(x, pixels.groups)
        found = (
            reduction.principal_axes(x)
            if member.reduction == "PCA"
            else reduction.noise_fraction_axes(x, noise)
        )
        axes = found[1][:, : reduction.COMPONENTS]
        axes = axes / (x @ axes).std(axis=0).mean().clip(1e-12)
    elif member.reduction == "whitened":
        axes = reduction.whitening(x / spread, pixels.labels) / spread[:, None]
    else:
        axes = np.eye(len(centre)) if member.classifier == "SAM" else np.diag(1 / spread)
    return centre * (member.classifier != "SAM"), axes  # An angle is about the origin.


def _class_means(member: Spectral, x: NDArray[Any], y: NDArray[Any]) -> dict[str, Any]:
    return {"means": np.array([x[y == name].mean(axis=0) for name in np.unique(y)])}


def _network(member: Spectral, x: NDArray[Any], y: NDArray[Any]) -> dict[str, Any]:
    """The paper's: one hidden layer, a rate of 0.2, a momentum of 0.8 and 999 passes at most."""
    descent = {"solver": "sgd", "learning_rate_init": 0.2, "momentum": 0.8, "max_iter": 999}
    network = MLPClassifier(32, "logistic", tol=1e-3, random_state=member.seed, **descent)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(x, y)
    (hidden, weight), (hidden_bias, bias) = network.coefs_, network.intercepts_
    if len(bias) == 1:  # With two classes there is one score, which is that of the second.
        weight, bias = weight * (0, 1), bias * (0, 1)
    return {"hidden": hidden, "hidden_bias": hidden_bias, "weight": weight, "bias": bias}


def _machine(member: Spectral, x: NDArray[Any], y: NDArray[Any]) -> dict[str, Any]:
    gamma = member.reach / x.var(axis=0).sum().clip(1e-12)
    svm = SVC(C=member.penalty, gamma=gamma).fit(x, y)
    vectors, count = svm.support_vectors_, len(svm.classes_)
    owner, (first, second) = np.repeat(np.arange(count), svm.n_support_), np.triu_indices(count, 1)
    # Each pair of classes has a duel, which is positive for the first. With two, it is negative.
    sign = -1 if count == 2 else 1
    weight = svm.dual_coef_[second - 1].T * (owner[:, None] == first)
    weight += svm.dual_coef_[first].T * (owner[:, None] == second)
    terms = np.column_stack([2 * vectors, -np.ones(len(vectors)), -(vectors**2).sum(axis=1)])
    return {
        "vectors": gamma * terms.T,
        "weight": sign * weight,
        "bias": sign * svm.intercept_,
        "sides": np.eye(count)[np.concatenate([first, second])],
    }
