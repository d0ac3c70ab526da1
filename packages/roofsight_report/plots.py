"""Plots of a training and of its test."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from roofsight_metrics.scores import Scores
from roofsight_report.figures import picture


def plot_confusion(scores: Mapping[str, Scores], path: Path) -> None:
    side = 2.6 + 0.5 * min(max(len(target.classes) for target in scores.values()), 24)
    with picture(path, (side + 0.4) * len(scores), side) as figure:
        panels = figure.subplots(1, len(scores), squeeze=False)[0]
        for axes, (name, target) in zip(panels, scores.items(), strict=True):
            counts = np.array(target.confusion)
            shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
            axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
            for row, column in np.argwhere(counts):
                colour = "white" if shares[row, column] > 0.6 else "black"
                axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)
            axes.set_xticks(range(len(counts)), target.classes, rotation=35, ha="right")
            axes.set_yticks(range(len(counts)), target.classes)
            axes.set(title=f"{name}: test buildings", xlabel="predicted", ylabel="labelled")


def plot_curves(history: Any, path: Path) -> None:
    with picture(path, 8, 3) as figure:
        loss, score = figure.subplots(1, 2)
        for axes, column in (
            (loss, "train_loss"),
            (loss, "validation_loss"),
            (score, "validation_f1"),
        ):
            if column in history:
                axes.plot(history.epoch, history[column], ".-", label=column.replace("_", " "))
            axes.xaxis.get_major_locator().set_params(integer=True)
        loss.set(xlabel="epoch", title="Loss (training loss is label-smoothed)")
        loss.legend(frameon=False)
        score.set(xlabel="epoch", title="Macro F1 on the validation side")
