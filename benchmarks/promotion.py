"""Simulate how often the promotion gate passes a challenger, by its true loss of macro F1.

All data here is synthetic. A building's difficulty is shared by both models and in part by its
block, so that the two agree about as often as two trainings on the same labels do.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from tabulate import tabulate

from roofsight_metrics.comparison import Tolerance, compare
from roofsight_metrics.scores import macro_f1
from roofsight_pipelines.template import default_params

MIXES = {"2 classes": (0.6, 0.4), "5 classes": (0.35, 0.25, 0.2, 0.12, 0.08)}
CHAMPION_F1, SHARED, BLOCK = 0.9, 0.9, 12


def simulate(
    count: int, mix: tuple[float, ...], cutoffs: tuple[float, float], seed: int
) -> pd.DataFrame:
    """Each model errs where its view of a building's difficulty is above its cutoff."""
    random = np.random.default_rng(seed)
    label, block = random.choice(len(mix), count, p=mix), np.arange(count) // BLOCK
    difficulty = np.sqrt(0.1) * random.normal(size=count)[block] + np.sqrt(0.9) * random.normal(
        size=count
    )
    mistake = (label + random.integers(1, len(mix), count)) % len(mix)
    answers = {"label": label, "block": block, "survey": 0}
    for model, cutoff in zip(("champion", "challenger"), cutoffs, strict=True):
        view = np.sqrt(SHARED) * difficulty + np.sqrt(1 - SHARED) * random.normal(size=count)
        answers[model] = np.where(view > cutoff, mistake, label)
    return pd.DataFrame(answers)


def cutoff_for(f1: float, mix: tuple[float, ...]) -> float:
    def gap(cutoff: float) -> float:
        rows = simulate(200_000, mix, (cutoff, cutoff), 0)
        return macro_f1(rows.label.to_numpy(), rows.champion.to_numpy(), len(mix)) - f1

    return brentq(gap, 0, 3, xtol=1e-3)


def main() -> None:
    defaults = default_params().promotion.tolerance
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--margin", type=float, nargs="+", default=[0.02, defaults.margin])
    parser.add_argument("--confidence", type=float, default=defaults.confidence)
    parser.add_argument("--repeats", type=int, default=300)
    arguments = parser.parse_args()
    losses, rows = (-0.02, 0, 0.02, 0.05, 0.1), []
    for name, mix in MIXES.items():
        cutoffs = {loss: cutoff_for(CHAMPION_F1 - loss, mix) for loss in losses}
        for margin in arguments.margin:
            tolerance = replace(defaults, margin=margin, confidence=arguments.confidence)
            for count in (60, 180, 1000):
                rates = [
                    pass_rate(count, mix, (cutoffs[0], cutoffs[loss]), tolerance, arguments.repeats)
                    for loss in losses
                ]
                rows.append([name, margin, count, *(f"{rate:.0%}" for rate in rates)])
    heads = ["", "margin", "test buildings", *(f"{-loss:+.2f}" for loss in losses)]
    print(tabulate(rows, heads, tablefmt="github"))


def pass_rate(
    count: int,
    mix: tuple[float, ...],
    cutoffs: tuple[float, float],
    tolerance: Tolerance,
    repeats: int,
) -> float:
    trials = (simulate(count, mix, cutoffs, seed).astype(str) for seed in range(repeats))
    return np.mean([compare(rows, tolerance).verdict == "no worse" for rows in trials])


if __name__ == "__main__":
    main()
