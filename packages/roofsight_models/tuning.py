"""Optuna searches that keep to a budget and carry on after a kill."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import optuna
from optuna.trial import FrozenTrial, TrialState

_FINISHED = (TrialState.COMPLETE, TrialState.PRUNED)


@dataclass(frozen=True)
class Attempt:
    study: str
    number: int
    params: dict[str, Any]
    figure: str
    value: float | None
    """None if it was pruned."""
    seconds: float


@dataclass(frozen=True)
class Tuner:
    storage: Path
    seed: int
    on_trial: Callable[[Attempt], None]

    def search(
        self,
        name: str,
        objective: Callable[[optuna.Trial], float],
        figure: str,
        trials: int | None,
        minutes: float | None = None,
        first: Sequence[Mapping[str, Any]] = (),
        at_random: bool = False,
    ) -> list[Attempt]:
        """Try ``first``, then sample. Return the completed trials, the best first.

        A ``figure`` with "loss" in its name is minimised. No trial starts once either budget
        is spent, and time spent before a kill counts.
        """
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sign = 1 if "loss" in figure else -1
        storage = optuna.storages.RDBStorage(
            f"sqlite:///{quote(self.storage.as_posix(), safe='/:')}"
        )
        try:
            study = optuna.create_study(
                storage=storage,
                study_name=name,
                direction="minimize" if sign > 0 else "maximize",
                pruner=optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=2),
                load_if_exists=True,
            )
            for trial in study.get_trials(states=[TrialState.RUNNING]):  # A kill left it so.
                study.tell(trial.number, state=TrialState.FAIL)
            while True:
                done = [
                    _attempt(name, figure, trial) for trial in study.get_trials(False, _FINISHED)
                ]
                spent = sum(attempt.seconds for attempt in done) / 60
                if len(done) >= (trials or math.inf) or spent >= (minutes or math.inf):
                    break
                # Seeded by its place, a trial that was cut short is drawn again just as it was.
                seed = (self.seed * 1009 + len(done)) % 2**32
                study.sampler = (
                    optuna.samplers.RandomSampler(seed)
                    if at_random
                    else optuna.samplers.TPESampler(seed=seed, n_startup_trials=4)
                )
                if len(done) < len(first) and not study.get_trials(False, [TrialState.WAITING]):
                    study.enqueue_trial(dict(first[len(done)]))
                with warnings.catch_warnings(action="ignore"):
                    study.optimize(objective, n_trials=1)
                if (last := study.get_trials(False)[-1]).state not in _FINISHED:
                    raise RuntimeError(f"Trial {last.number} of {name} gave no figure.")
                self.on_trial(_attempt(name, figure, last))
        finally:
            storage.remove_session()
            storage.engine.dispose()
        complete = (attempt for attempt in done if attempt.value is not None)
        return sorted(complete, key=lambda attempt: sign * (attempt.value or 0))


def _attempt(study: str, figure: str, trial: FrozenTrial) -> Attempt:
    value = trial.value if trial.state == TrialState.COMPLETE else None
    seconds = trial.duration.total_seconds() if trial.duration else 0
    return Attempt(study, trial.number, trial.params, figure, value, seconds)
