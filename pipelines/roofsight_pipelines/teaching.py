"""What the train stage does for every task: train each member, and keep it with its curves."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from roofsight_core.errors import InputError
from roofsight_core.files import atomic_folder, write_json, write_text
from roofsight_models.weights import save_module
from roofsight_models.workshop import Course, Diverged
from roofsight_pipelines.plan import Plan, open_workshop
from roofsight_pipelines.project import CURVES, NETWORKS, Project
from roofsight_pipelines.tracking import tracked_training


def train_members(
    project: Project,
    plan: Plan[Any],
    course_for: Callable[[Any], Course],
    then: Callable[[int, Any, Path], None] = lambda number, network, folder: None,
) -> None:
    """``then`` may leave more of each trained network in the stage's folder."""
    started, curves = time.monotonic(), []
    with (
        project.training(),
        tracked_training(project, plan.key) as log,
        atomic_folder(project / NETWORKS) as folder,
    ):
        workshop = open_workshop(project)
        for number, member in enumerate(plan.members):
            name = f"{number} {member.title}" if len(plan.members) > 1 else ""
            try:
                network, history = workshop.train(
                    member, course_for(member), partial(log.epoch, name)
                )
            except Diverged:
                raise InputError(
                    "Training diverged. Lower train.learning_rate in params.yaml."
                ) from None
            save_module(network, folder / f"{number}.safetensors")
            curves += [{"member": name or member.title, **epoch} for epoch in history]
            then(number, network, folder)
        write_record(project, folder, started, workshop.hardware(plan.members[0].precision), curves)


def write_record(
    project: Project, folder: Path, started: float, hardware: str, curves: list[dict[str, Any]]
) -> None:
    """How the training went. A point of ``curves`` has its ``member`` and ``epoch``."""
    seconds = round(time.monotonic() - started, 1)
    write_json(folder / "facts.json", {"hardware": hardware, "seconds": seconds})
    table = pd.DataFrame(curves).round(5).rename_axis("step")
    write_text(project / CURVES, table.to_csv(lineterminator="\n"))
