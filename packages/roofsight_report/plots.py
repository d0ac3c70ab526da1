"""Plots of a training and of its test."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from roofsight_metrics.calibration import Promise, reliability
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


def plot_calibration(answers: Any, promises: Mapping[str, Promise | None], path: Path) -> None:
    """From rows of ``target``, ``label``, ``predicted`` and ``confidence``."""
    targets = answers.groupby("target", sort=False)
    with picture(path, 9, 3.6 * len(targets)) as figure:
        panels = figure.subplots(len(targets), 2, squeeze=False)
        for (left, right), (name, rows) in zip(panels, targets, strict=True):
            rows = rows.sort_values("confidence", ascending=False)
            confidence, hits = rows.confidence.to_numpy(), (rows.label == rows.predicted).to_numpy()
            stated, met, count = reliability(confidence, hits).T
            left.plot([0, 1], [0, 1], color="grey", linewidth=1)
            left.scatter(stated, met, 15 + 300 * count / count.sum(), zorder=3, clip_on=False)
            left.set(title=f"{name}: reliability", xlabel="confidence", ylabel="share right")
            left.set(xlim=(min(stated.min() - 0.05, 0.5), 1), ylim=(min(met.min() - 0.05, 0.5), 1))
            kept = np.arange(len(rows)) + 1
            right.plot(kept / len(rows), hits.cumsum() / kept)
            if promise := promises[name]:
                share = np.mean(confidence >= promise.threshold)
                right.axhline(promise.accuracy, color="grey", linewidth=1, label="accuracy wanted")
                right.axvline(share, color="grey", linestyle=":", label="threshold")
                right.legend(frameon=False, loc="lower left")
            right.set(title=f"{name}: accuracy against coverage", xlim=(0, 1.01))
            right.set(xlabel="share of buildings kept, the surest first", ylabel="share right")


def plot_curves(history: Any, path: Path) -> None:
    titles = {
        "train_loss": "Training loss",
        "validation_loss": "Validation loss",
    } | (
        {"validation_iou": "Validation pixel IoU"}
        if "validation_iou" in history
        else {"validation_f1": "Validation macro F1"}
    )
    members = history.groupby("member", sort=False)
    with picture(path, 9, 3 + 0.2 * math.ceil(len(members) / 2)) as figure:
        for axes, (column, title) in zip(figure.subplots(1, 3), titles.items(), strict=True):
            for name, rows in members if column in history else ():
                axes.plot(
                    rows.epoch, rows[column], ".-", label=name if column == "train_loss" else None
                )
            axes.xaxis.get_major_locator().set_params(integer=True)
            axes.set(xlabel="epoch", title=title)
        figure.legend(loc="outside lower center", ncols=2, frameon=False)


def plot_bands(curves: Any, title: str, spectra: Any, chosen: Sequence[float], path: Path) -> None:
    """Accuracy against band count, and the chosen wavelengths over each class's mean spectrum."""
    with picture(path, 11, 4) as figure:
        left, right = figure.subplots(1, 2, width_ratios=(2, 3))
        for name, rows in curves.groupby("classifier"):
            best = rows.groupby("bands").accuracy.max()
            (line,) = left.plot(best.index, best, label=name)
            left.scatter(rows.bands, rows.accuracy, 12, color=line.get_color())
        left.set(title=title, xlabel="bands", xscale="log")
        left.set_xticks(
            ticks := [n for n in (3, 10, 30, 100, 300) if n < 1.2 * curves.bands.max()], ticks
        )
        left.tick_params(which="minor", labelbottom=False)
        left.legend(frameon=False)
        nm = spectra.columns.to_numpy(float)
        gaps = np.flatnonzero(np.diff(nm) > 3 * np.ptp(nm) / len(nm)) + 1
        for name, values in spectra.iterrows():
            right.plot(
                np.insert(nm, gaps, np.nan), np.insert(values.to_numpy(), gaps, np.nan), label=name
            )
        right.vlines(
            chosen, 0, 1, "grey", linewidth=0.8, alpha=0.6, transform=right.get_xaxis_transform()
        )
        right.set(title="The bundle's bands", xlabel="wavelength (nm)", ylabel="mean reflectance")
        right.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
