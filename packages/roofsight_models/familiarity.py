"""How unlike the training data something is, by its distance from the nearest class."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

_AXES = 32
_USUAL, _ROOM = 0.98, 1.1
_LEAST_LIMIT = 2.5
_FEW = 20


class Familiarity(nn.Module):
    """From features to a novelty, which is 1 at the edge of the familiar.

    It is a Mahalanobis distance, and holds only means and a covariance: no training example.
    """

    def __init__(self, **arrays: NDArray[Any]) -> None:
        super().__init__()
        for name, array in arrays.items():
            self.register_buffer(name, torch.tensor(np.asarray(array), dtype=torch.float32))

    def forward(self, features: Tensor) -> Tensor:
        own: Any = self
        x = (features.float() - own.mean) * own.stretch
        offsets = x[:, None] - own.centres
        along = ((x @ own.axes)[:, None] - own.centres @ own.axes) ** 2
        across = (offsets**2).sum(dim=-1) - along.sum(dim=-1)
        distance = (along / own.variances).sum(dim=-1) + across.clamp(min=0) / own.rest
        return (distance / own.limits).amin(dim=1)  # type: ignore[no-any-return]


def fit_familiarity(
    features: NDArray[Any], labels: NDArray[Any], trains: NDArray[np.bool_], mixed_units: bool
) -> Familiarity:
    """Learn from the rows that trained, and put the edge where few of the others lie beyond it.

    ``labels`` is (rows, targets), with -1 for none. Each class has its own centre and reach, or
    a rare one, such as tarpaulin before a storm, would count as strange after it.
    """
    if (~trains).sum() < _FEW:
        trains = trains & (np.arange(len(trains)) % 5 != 4)
    known, labels = features[trains].astype(float), labels[trains]
    spread = known.std(axis=0)
    floor = 1e-3 * (1 + np.abs(known).mean())
    stretch = 1 / (spread.clip(0.05) if mixed_units else np.full_like(spread, spread.max() + floor))
    x = (known - known.mean(axis=0)) * stretch
    groups = [column == name for column in labels.T for name in np.unique(column[column >= 0])]
    groups = groups or [np.ones(len(x), bool)]
    centres = np.array([x[rows].mean(axis=0) for rows in groups])
    offsets = np.concatenate([x[rows] - c for rows, c in zip(groups, centres, strict=True)])
    variances, axes = (
        each[..., ::-1] for each in np.linalg.eigh(offsets.T @ offsets / len(offsets))
    )
    kept = max(min(_AXES, x.shape[1] // 2, len(x) // 4), 1)
    least = 1e-2 * variances.mean() + 1e-9  # Rounding must not pass for news.
    arrays = {
        "mean": known.mean(axis=0),
        "stretch": stretch,
        "axes": axes[:, :kept].copy(),
        "variances": variances[:kept].clip(least),
        "rest": np.array(max(variances[kept:].sum() / max(len(variances) - kept, 1), least)),
    }

    def novelty(centres: Any, limits: Any, rows: Any) -> NDArray[Any]:
        module = Familiarity(**arrays, centres=centres, limits=limits)
        return np.asarray(module(torch.tensor(features[rows])).numpy())

    pairs = zip(groups, centres, strict=True)
    own = [novelty(centre[None], [1], np.flatnonzero(trains)[rows]) for rows, centre in pairs]
    limits = np.array([np.median(each) for each in own]).clip(np.median(np.concatenate(own)), None)
    limits = limits.clip(1e-6)
    held_out = novelty(centres, limits, ~trains)
    edge = max(np.quantile(held_out, _USUAL) * _ROOM, np.median(held_out) * _LEAST_LIMIT, 1)
    return Familiarity(**arrays, centres=centres, limits=limits * edge)
