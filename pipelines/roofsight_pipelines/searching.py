"""What the tune stage does for every task: run a search's trials, and write the plan."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import optuna

from roofsight_core.digests import data_digest
from roofsight_core.errors import InputError
from roofsight_core.files import write_json
from roofsight_models.loop import Epoch
from roofsight_models.tuning import Tuner
from roofsight_models.workshop import Course, Diverged, Recipe, Workshop
from roofsight_pipelines.learning import Labelled
from roofsight_pipelines.plan import Plan, open_workshop
from roofsight_pipelines.project import PLAN, VIEWS, Project
from roofsight_pipelines.tracking import tracked_training


def write_plan(
    project: Project,
    classes: dict[str, list[str]],
    choose: Callable[[Workshop, Tuner], list[Any]],
    cutting: Callable[[list[Any]], object],
) -> None:
    """``choose`` gives the members, and ``cutting`` what the chips stage must know of them."""
    params, started = project.params, time.monotonic()
    with project.training():
        workshop = open_workshop(project)
        settings = params.model_dump(include={"preset", "chips", "train", "tune", params.task})
        key = data_digest([workshop.folder.name, settings])
        with tracked_training(project, key) as log:
            tuner = Tuner(workshop.folder / f"{key[:16]}.db", params.train.seed, log.trial)
            members = choose(workshop, tuner)
    seconds = round(time.monotonic() - started, 1)
    plan = Plan[Any](key=key, classes=classes, members=members, seconds=seconds)
    write_json(project / PLAN, plan.model_dump())
    write_json(project / VIEWS, cutting(members))


def search_networks(
    project: Project,
    labelled: Labelled,
    tuner: Tuner,
    name: str,
    objective: Callable[[optuna.Trial], float],
    first: Sequence[dict[str, Any]],
) -> list[dict[str, Any]]:
    """The settings of the completed trials, the best first."""
    if labelled.trains.all():
        raise InputError(
            "The accurate preset needs validation labels. Use fast, or raise "
            "split.validation and delete split.json to draw a new split."
        )
    budget = project.params.tune
    best = tuner.search(name, objective, "validation loss", budget.trials, budget.minutes, first)
    if not best:
        raise InputError("Every trial diverged. Lower train.learning_rate in params.yaml.")
    return [attempt.params for attempt in best]


def trial_loss(
    trial: optuna.Trial, workshop: Workshop, member: Recipe, course: Course, epochs: int
) -> float:
    """Every trial is a whole training, so the best go into the model as they are."""

    def watch(epoch: Epoch) -> None:
        trial.report(epoch.get("validation_loss", np.inf), int(epoch["epoch"]))
        # Early epochs say little under a one-cycle schedule, and the last costs nothing more.
        if epochs / 3 <= epoch["epoch"] < epochs and trial.should_prune():
            raise optuna.TrialPruned

    try:
        last = workshop.train(member, course, watch)[1][-1]
    except Diverged:
        raise optuna.TrialPruned from None
    return last.get("validation_loss", last["train_loss"])
