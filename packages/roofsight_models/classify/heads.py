"""Fitted scikit-learn pipelines as tensors, so that they export in one graph with the networks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from roofsight_core.errors import GateError

_FLOOR = 0.01
"""No class is ruled out for good: a forest's zero would overrule every other opinion."""


class Head(nn.Module):
    """From features to log-probabilities, by a scaler and then a linear model or a forest."""

    def __init__(self, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor)
        self.depth = int(tensors.get("levels", 0))
        self.one_against_rest = bool(tensors.get("rest", False))

    def probabilities(self, features: Tensor) -> Tensor:
        own: Any = self
        x = (features - own.centre) * own.stretch
        if not hasattr(self, "leaves"):
            scores: Tensor = x @ own.weight + own.bias
            return (nn.functional.logsigmoid(scores) if self.one_against_rest else scores).softmax(
                dim=1
            )
        # Every tree steps down at once. A leaf leads to itself.
        node = own.roots.expand(x.shape[0], -1)
        for _ in range(self.depth):
            low = x.gather(1, own.feature[node]) <= own.threshold[node]
            node = torch.where(low, own.left[node], own.right[node])
        return own.leaves[node].mean(dim=1)  # type: ignore[no-any-return]

    def forward(self, features: Tensor) -> Tensor:
        return (self.probabilities(features) + _FLOOR).log()


def to_head(pipeline: Any, features: NDArray[Any], size: int, read: Any = True) -> Head:
    """Convert, and prove on ``features`` that the head answers as the pipeline does.

    Features that are not ``read`` were zero when it was fitted, and count as zero from now on.
    """
    scaler, model = pipeline[0], pipeline[-1]
    if hasattr(scaler, "data_min_"):
        arrays = {"centre": scaler.data_min_, "stretch": scaler.scale_}
    else:
        centre = scaler.mean_ if hasattr(scaler, "mean_") else scaler.center_
        arrays = {"centre": centre, "stretch": 1 / scaler.scale_}
    arrays["stretch"] = arrays["stretch"] * read
    arrays |= _forest(model, size) if hasattr(model, "n_estimators") else _linear(model, size)
    tensors = {name: torch.as_tensor(np.ascontiguousarray(array)) for name, array in arrays.items()}
    head = Head({name: t.float() if t.is_floating_point() else t for name, t in tensors.items()})

    ours = head.probabilities(torch.from_numpy(features)).numpy()
    # Rounding may tip a value that lies on a threshold, so the gap is taken on average.
    if hasattr(model, "predict_proba"):
        gap = np.abs(ours[:, model.classes_] - pipeline.predict_proba(features)).mean()
    else:
        gap = np.mean(ours.max(axis=1) - ours[np.arange(len(ours)), pipeline.predict(features)])
    if not gap <= 0.005:
        raise GateError(
            f"The exported {type(model).__name__} differs from scikit-learn's by {gap:.2g}."
        )
    return head


def _linear(model: Any, size: int) -> dict[str, Any]:
    parts = getattr(model, "estimators_", [model])
    coefficients = np.concatenate([part.coef_ for part in parts])
    # With two classes there is one score, which is that of the second.
    scored = model.classes_[-len(coefficients) :]
    weight, bias = np.zeros((coefficients.shape[1], size)), np.full(size, -1e4)
    bias[model.classes_] = 0
    weight[:, scored], bias[scored] = (
        coefficients.T,
        np.concatenate([part.intercept_ for part in parts]),
    )
    return {"weight": weight, "bias": bias, "rest": len(parts) > 1}


def _forest(model: Any, size: int) -> dict[str, Any]:
    trees = [each.tree_ for each in model.estimators_]
    counts = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *counts[:-1]])

    def joined(field: str) -> NDArray[Any]:
        return np.concatenate([getattr(tree, field) for tree in trees])

    def child(field: str) -> NDArray[Any]:
        index = joined(field)
        return np.where(index < 0, np.arange(len(index)), index + roots.repeat(counts))

    leaves = np.zeros((sum(counts), size))
    leaves[:, model.classes_] = joined("value")[:, 0]
    return {
        "roots": roots,
        "feature": joined("feature").clip(0),
        "threshold": joined("threshold"),
        "left": child("children_left"),
        "right": child("children_right"),
        "leaves": leaves,
        "levels": max(tree.max_depth for tree in trees),
    }
