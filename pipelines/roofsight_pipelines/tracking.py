"""Tell MLflow what the stages left in a project."""

from contextlib import AbstractContextManager
from typing import Any

import pandas as pd

from roofsight_core.digests import data_digest
from roofsight_core.documents import read_document
from roofsight_pipelines import project as files
from roofsight_pipelines.params import Params
from roofsight_pipelines.project import Project
from roofsight_pipelines.versioning import git_state
from roofsight_registry.runs import BUNDLE, COMMIT, DATA, UNCOMMITTED, Outcome, record_outcome
from roofsight_registry.store import Store, open_store
from roofsight_serving.bundle import MANIFEST, open_bundle


def project_store(project: Project) -> AbstractContextManager[Store]:
    return open_store(project.home, project.params.tracking.uri)


def run_title(params: Params, training: str) -> str:
    return f"{params.train.backbone.split('.')[0]}-{params.chips.size}px-{training[:6]}"


def lineage_tags(project: Project) -> dict[str, str]:
    manifest = open_bundle(project / files.BUNDLE).manifest
    commit, changed = git_state(project.home)
    tags = {BUNDLE: manifest.hash, DATA: manifest.lineage["data"]}
    return tags | {UNCOMMITTED: str(changed).lower()} | ({COMMIT: commit} if commit else {})


def record_run(project: Project, store: Store) -> str:
    """The id of the run for the project's evaluated bundle, which is logged if it is not yet."""
    document = read_document(project / files.BUNDLE / MANIFEST)
    model = read_document(project / files.MODEL / "facts.json")
    metrics = {
        "training_seconds": model["seconds"],
        "buildings_per_second": read_document(project / files.SPEED)["buildings_per_s"],
    }
    for target, scores in document["metrics"]["test"].items():
        metrics |= _intervals(f"{target}/", scores)
        for name, each in scores["per_class"].items():
            metrics |= _intervals(f"{target}/class/{name}/", each)
    if len(surveys := document["metrics"]["surveys"]) > 1:
        for survey, targets in surveys.items():
            for target, scores in targets.items():
                metrics |= _intervals(f"{target}/survey/{survey}/", scores)
    outcome = Outcome(
        key=data_digest(document),
        training=model["key"],
        title=run_title(project.params, model["key"]),
        params=project.params.recipe(),
        history=pd.read_csv(project / files.CURVES).to_dict("records"),
        metrics=metrics,
        tags=lineage_tags(project) | {"roofsight.hardware": model["hardware"]},
        datasets={side: {"num_rows": n} for side, n in document["lineage"]["buildings"].items()},
        files={
            "": [project / files.CARD, project / files.GATE_PAGE],
            "pictures": sorted((project / files.PICTURES).iterdir()),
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
