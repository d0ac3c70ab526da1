"""How often the intervals of `totals` hold the truth, in simulated towns with known classes."""

from dataclasses import dataclass

import numpy as np
from tabulate import tabulate

from roofsight_risk.estimator import Sample, estimate_totals, sum_by

ZONE_SIZES = (5000, 3000, 1500, 500)


@dataclass(frozen=True)
class Setting:
    shares: tuple[float, ...] = (0.5, 0.3, 0.15, 0.05)
    skill: float = 3.0
    """How far the true class stands out of the model's noise."""
    bias: float = 1.0
    """How much the model leans to the first class, as it may in a new place."""
    checked: int = 400
    proportional: bool = True
    """Or else as many in each zone, whatever its size."""


SETTINGS = {
    "usual": Setting(),
    "100 checked": Setting(checked=100),
    "2,000 checked": Setting(checked=2000),
    "equal draws by zone": Setting(proportional=False),
    "weak, biased model": Setting(skill=1.5, bias=2),
    "strong model": Setting(skill=3.8, bias=0),
    "two classes": Setting(shares=(0.8, 0.2), skill=2),
    "a 1% class": Setting(shares=(0.6, 0.3, 0.09, 0.01)),
}


def simulate(setting: Setting, runs: int, measures: tuple[str, ...] = ()) -> dict[str, float]:
    """Draw one town, and sample it again and again."""
    random = np.random.default_rng(0)
    zones, classes = len(ZONE_SIZES), len(setting.shares)
    zone = np.repeat(np.arange(zones), ZONE_SIZES)
    mix = random.dirichlet(200 * np.array(setting.shares), zones)
    truth = random.multinomial(1, mix[zone]).astype(float)
    signal = setting.skill * truth + random.normal(size=truth.shape)
    odds = np.exp(
        setting.skill * signal + np.log(setting.shares) + setting.bias * np.eye(classes)[0]
    )
    answers = odds / odds.sum(axis=1, keepdims=True)
    ones, area = np.ones(len(zone)), random.lognormal(4, 0.5, len(zone))
    part = np.array(ZONE_SIZES) / len(zone) if setting.proportional else np.full(zones, 1 / zones)
    drawn = np.round(part * setting.checked).astype(int)
    town = np.zeros_like(zone)
    cases = {
        "counts": (answers, ones, town, 1),
        "areas": (answers, area, town, 1),
        "counts by zone": (answers, ones, zone, zones),
        "sample alone": (None, ones, town, 1),
    }
    cases = {name: cases[name] for name in measures or cases}
    real = {name: sum_by(z, truth * size[:, None], n) for name, (_, size, z, n) in cases.items()}
    held, width = dict.fromkeys(cases, 0.0), dict.fromkeys(cases, 0.0)
    starts = np.cumsum(ZONE_SIZES) - ZONE_SIZES
    for _ in range(runs):
        rows = np.concatenate(
            [starts[z] + random.choice(ZONE_SIZES[z], drawn[z], False) for z in range(zones)]
        )
        sample = Sample(rows, truth[rows], (drawn / ZONE_SIZES)[zone[rows]], zone[rows])
        for name, case in cases.items():
            totals = estimate_totals(*case, sample)
            held[name] += np.mean((totals.low <= real[name]) & (real[name] <= totals.high)) / runs
            width[name] += np.mean(totals.high - totals.low)
    accuracy = np.mean(answers.argmax(axis=1) == truth.argmax(axis=1))
    return {"accuracy": accuracy, **held, "width ratio": width["counts"] / width["sample alone"]}


def main() -> None:
    rows = [{"setting": name, **simulate(setting, 2000)} for name, setting in SETTINGS.items()]
    print(tabulate(rows, "keys", floatfmt=".3f", tablefmt="github"))


if __name__ == "__main__":
    main()
