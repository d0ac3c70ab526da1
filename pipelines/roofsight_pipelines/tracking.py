"""Tell MLflow what the stages left in a project."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from roofsight_core.digests import data_digest
from roofsight_core.documents import read_document
from roofsight_pipelines import project as files
from roofsight_pipelines.params import Params
from roofsight_pipelines.project import Project
from roofsight_pipelines.versioning import git_state
from roofsight_registry.runs import (
    BUNDLE,
    COMMIT,
    DATA,
    UNCOMMITTED,
    Outcome,
    log_epochs,
    log_trial,
    record_outcome,
    training_run,
)
from roofsight_registry.store import Store, open_store
from roofsight_serving.bundle import MANIFEST, open_bundle

if TYPE_CHECKING:
    from roofsight_models.tuning import Attempt

_NOTE = (
    "Under Artifacts, `card.html` is the model card and `pictures/mistakes.png` the worst mistakes."
)


def project_store(project: Project) -> AbstractContextManager[Store]:
    return open_store(project.home, project.params.tracking.uri)


@dataclass(frozen=True)
class TrainingLog:
    """The callbacks that the models room is handed."""

    store: Store
    run: str

    def epoch(self, member: str, epoch: dict[str, float]) -> None:
        log_epochs(self.store, self.run, member, [epoch])

    def trial(self, attempt: "Attempt") -> None:
        figures = {"seconds": attempt.seconds} | (
            {} if attempt.value is None else {attempt.figure: attempt.value}
        )
        title = f"{attempt.study} #{attempt.number}" + " (pruned)" * (attempt.value is None)
        log_trial(self.store, self.run, title, attempt.params, figures)


@contextmanager
def tracked_training(project: Project, key: str) -> Iterator[TrainingLog]:
    params = project.params
    with (
        project_store(project) as store,
        training_run(store, params.name, key, _title(params, key)) as run,
    ):
        yield TrainingLog(store, run)


def _title(params: Params, training: str) -> str:
    return f"{params.preset}-{training[:6]}"


def lineage_tags(project: Project) -> dict[str, str]:
    manifest = open_bundle(project / files.BUNDLE).manifest
    commit, changed = git_state(project.home)
    tags = {BUNDLE: manifest.hash, DATA: manifest.lineage["data"]}
    return tags | {UNCOMMITTED: str(changed).lower()} | ({COMMIT: commit} if commit else {})


def _network_files(project: Project) -> list[Path]:
    """The plan, and those of its trained networks that are in the bundle."""
    folder = project / files.NETWORKS
    used = read_document(project / files.FUSION / "facts.json").get("used")
    every = sorted(folder.glob("*.safetensors"))
    return [project / files.PLAN, *(f for f in every if used is None or int(f.stem) in used)]


def record_run(project: Project, store: Store) -> str:
    """The id of the run for the project's evaluated bundle, which is logged if it is not yet."""
    document = read_document(project / files.BUNDLE / MANIFEST)
    plan, networks, fusion = (
        read_document(project / name)
        for name in (files.PLAN, f"{files.NETWORKS}/facts.json", f"{files.FUSION}/facts.json")
    )
    curves = pd.read_csv(project / files.CURVES, index_col="step").groupby("member", sort=False)
    metrics = {
        "training_seconds": sum(stage["seconds"] for stage in (plan, networks, fusion)),
        "buildings_per_second": read_document(project / files.SPEED)["buildings_per_s"],
    }
    for target, scores in document["metrics"]["test"].items():
        metrics |= _intervals(f"{target}/", scores)
        if scores.get("pixel_iou") is not None:
            metrics[f"{target}/pixel_iou"] = scores["pixel_iou"]
        for name, each in scores["per_class"].items():
            metrics |= _intervals(f"{target}/class/{name}/", each)
    surveys, slices = document["metrics"]["surveys"], document["metrics"]["slices"]
    for part, targets in (
        ({f"survey/{n}": t for n, t in surveys.items()} if len(surveys) > 1 else {}) | slices
    ).items():
        for target, scores in targets.items():
            metrics |= _intervals(f"{target}/{part}/", scores)
    outcome = Outcome(
        key=data_digest(document),
        training=plan["key"],
        title=_title(project.params, plan["key"]),
        params=project.params.recipe()
        | {f"model.{t}": "; ".join(e) for t, e in enumerate(fusion["chosen"].values(), 1)},
        history={
            str(name) * (len(curves) > 1): rows.drop(columns="member")
            .dropna(axis=1)
            .to_dict("records")
            for name, rows in curves
        },
        metrics=metrics,
        tags=lineage_tags(project)
        | {"roofsight.hardware": networks["hardware"], "mlflow.note.content": _NOTE},
        datasets={side: {"num_rows": n} for side, n in document["lineage"]["buildings"].items()},
        files={
            "": [project / files.CARD, project / files.GATE_PAGE],
            "pictures": sorted((project / files.PICTURES).iterdir()),
            "networks": _network_files(project),
            "project": [
                *(
                    project / name
                    for name in (
                        files.PARAMS,
                        files.SURVEYS,
                        files.LEDGER,
                        files.TEST,
                        files.FOOTPRINTS,
                    )
                ),
                project / files.FINGERPRINTS / "rasters.json",
                *sorted((project / files.ANNOTATIONS).glob("*.dvc")),
            ],
        },
    )
    return record_outcome(store, project.params.name, outcome)


def _intervals(prefix: str, scores: dict[str, Any]) -> dict[str, float]:
    endings = {"value": "", "low": "_low", "high": "_high"}
    return {
        f"{prefix}{figure}{ending}": scores[figure][key]
        for figure in ("macro_f1", "accuracy", "f1", "precision", "recall")
        if figure in scores
        for key, ending in endings.items()
    }
