"""The networks that make up a model, and the workshop in which they are trained."""

import shutil
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from roofsight_core.digests import data_digest, file_digest
from roofsight_core.documents import Strict, read_record
from roofsight_core.errors import GateError
from roofsight_models.classify.ensemble import Ensemble, Fusion
from roofsight_models.classify.member import Member
from roofsight_models.classify.training import UNLABELLED, Examples
from roofsight_models.workshop import Workshop
from roofsight_pipelines import project as files
from roofsight_pipelines.learning import Labelled, load_array, read_labelled, shown_by_source
from roofsight_pipelines.project import Project
from roofsight_pipelines.starting import starting_point

M = TypeVar("M", bound=Strict)


class Plan(Strict, Generic[M]):
    key: str
    """Names the training: its data, code and settings."""
    classes: dict[str, list[str]]
    members: list[M]
    seconds: float


def read_plan(project: Project, kind: type[M]) -> Plan[M]:
    return read_record(Plan[kind], project / files.PLAN)  # type: ignore[valid-type]


def open_workshop(project: Project) -> Workshop:
    """Call it under the training lock: work on other data or code is cleared away."""
    inputs = (
        files.FOOTPRINTS,
        files.LABELS,
        f"{files.FINGERPRINTS}/rasters.json",
        f"{files.FINGERPRINTS}/train.txt",
    )
    start = project.params.train.start
    key = data_digest([*(file_digest(project / name) for name in inputs), start])
    folder = project.scratch / "workshop" / key[:16]
    folder.mkdir(parents=True, exist_ok=True)
    for other in folder.parent.iterdir():
        if other != folder:
            shutil.rmtree(other, ignore_errors=True)

    def point(member: Any) -> tuple[Path, bool] | None:
        classes = read_labelled(project).classes if start else {}
        return starting_point(project.home / start, classes, member) if start else None

    return Workshop(folder, project.weights, project.params.machine.device, point)


def examples_for(member: Member, labelled: Labelled, chips: Path) -> Examples:
    labels, source = labelled.columns(member.targets), member.view.source
    usable = shown_by_source(chips)[source] & (labels != UNLABELLED).any(axis=1)
    train, validation = (
        np.flatnonzero(usable & side) for side in (labelled.trains, ~labelled.trains)
    )
    for target, column in zip(member.targets, labels[train].T, strict=True):
        if len(set(column) - {UNLABELLED}) < 2:
            raise GateError(
                f"The {source} rasters show training buildings of under two classes of "
                f"'{target}'. Check their extent, nodata value and mask with `roofsight check`."
            )
    return Examples(
        load_array(chips, member.view.name),
        labels,
        np.load(chips / "sides_m.npy"),
        train,
        validation,
        labelled.classes,
    )


def load_ensemble(project: Project, every: bool = False) -> Ensemble:
    plan, folder = read_plan(project, Member), project / files.FUSION
    fusion = read_record(Fusion, folder / "fusion.json")
    return Ensemble(plan.members, plan.classes, fusion, project / files.NETWORKS, folder, every)
