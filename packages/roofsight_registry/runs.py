"""One MLflow run for each training."""

import getpass
import json
import os
import re
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag
from mlflow.exceptions import MlflowException

from roofsight_registry.store import Store

TRAINING, RESULT = "roofsight.training", "roofsight.result"
BUNDLE, DATA, COMMIT = "roofsight.bundle", "roofsight.data", "mlflow.source.git.commit"
UNCOMMITTED = "roofsight.uncommitted_changes"


@dataclass(frozen=True)
class Outcome:
    """All that is known of a training once its bundle is evaluated."""

    key: str
    """Equal outcomes share a run."""
    training: str
    title: str
    params: Mapping[str, object]
    history: Mapping[str, Sequence[Mapping[str, float]]]
    """By network."""
    metrics: Mapping[str, float]
    tags: Mapping[str, str]
    datasets: Mapping[str, Mapping[str, object]]
    """By side, a profile of its buildings."""
    files: Mapping[str, Sequence[Path]]
    """By artifact folder."""


@contextmanager
def training_run(store: Store, name: str, training: str, title: str) -> Iterator[str]:
    """Yield the run of a training, which is the same run when a killed training carries on."""
    run = _open_run(store, name, training, title)
    store.client.update_run(run, "RUNNING")
    try:
        yield run
    except MlflowException:
        raise
    except BaseException as error:
        store.client.set_terminated(run, "FAILED" if isinstance(error, Exception) else "KILLED")
        raise


def log_trial(
    store: Store,
    parent: str,
    title: str,
    params: Mapping[str, object],
    figures: Mapping[str, float],
) -> None:
    client, tags = store.client, {"mlflow.parentRunId": parent, "mlflow.user": who()}
    run = client.create_run(
        client.get_run(parent).info.experiment_id, tags=tags, run_name=title
    ).info.run_id
    points = [_metric(key, value) for key, value in figures.items()]
    client.log_batch(run, points, [Param(key, _as_text(value)) for key, value in params.items()])
    client.set_terminated(run)


def log_epochs(store: Store, run: str, network: str, epochs: Sequence[Mapping[str, float]]) -> None:
    """Log those epochs that the run lacks. A model's only network needs no name."""
    known = store.client.get_metric_history(run, _metric(f"{network}/train_loss", 0).key)
    logged = {point.step for point in known}
    points = [
        _metric(f"{network}/{key}", value, int(epoch["epoch"]))
        for epoch in epochs
        for key, value in epoch.items()
        if key != "epoch" and epoch["epoch"] not in logged
    ]
    store.client.log_batch(run, metrics=points)


def record_outcome(store: Store, name: str, outcome: Outcome) -> str:
    """Complete the training's run, or make it if the training ran elsewhere. Return its id."""
    if done := _search(store, name, RESULT, outcome.key):
        return str(done[0].info.run_id)
    client, run = store.client, _open_run(store, name, outcome.training, outcome.title)
    for network, epochs in outcome.history.items():
        log_epochs(store, run, network, epochs)
    datasets = [
        DatasetInput(
            Dataset(
                f"{name}-{side}",
                outcome.tags[DATA][:12],
                "local",
                json.dumps({"uri": "annotations"}),
                profile=json.dumps(profile),
            ),
            [InputTag("mlflow.data.context", side)],
        )
        for side, profile in outcome.datasets.items()
    ]
    client.log_inputs(run, datasets)
    for folder, paths in outcome.files.items():
        for path in paths:
            client.log_artifact(run, str(path), folder or None)
    # The result's tag goes in with the figures, so a run that has it is whole.
    client.log_batch(run, metrics=[_metric(key, value) for key, value in outcome.metrics.items()])
    client.set_terminated(run)
    client.log_batch(
        run,
        params=[Param(key, _as_text(value)) for key, value in outcome.params.items()],
        tags=[RunTag(key, value) for key, value in {**outcome.tags, RESULT: outcome.key}.items()],
    )
    return run


def start_run(store: Store, experiment: str, title: str, tags: Mapping[str, str]) -> str:
    origin = {"mlflow.user": who(), "mlflow.source.name": "roofsight"}
    run = store.client.create_run(
        store.experiment(experiment), tags=origin | dict(tags), run_name=title
    )
    return str(run.info.run_id)


def all_runs(store: Store, experiment: str) -> list[Any]:
    """An experiment's runs, oldest first."""
    if (found := store.client.get_experiment_by_name(experiment)) is None:
        return []
    runs, token = [], None
    while True:
        page = store.client.search_runs(
            [found.experiment_id], order_by=["start_time ASC"], page_token=token
        )
        runs += page
        if not (token := page.token):
            return runs


def started(run: Any) -> str:
    return datetime.fromtimestamp(run.info.start_time / 1000, UTC).isoformat(timespec="seconds")


def read_artifact(store: Store, run: str, path: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        return Path(store.client.download_artifacts(run, path, folder)).read_bytes()


def fetch_artifacts(store: Store, run: str, path: str, folder: Path) -> bool:
    """Copy the files of one of a run's folders, and say whether it has any."""
    found = store.client.list_artifacts(run, path)
    for file in found:
        (folder / Path(file.path).name).write_bytes(read_artifact(store, run, file.path))
    return bool(found)


def who() -> str:
    """The person behind this process, as well as that is known."""
    named = os.environ.get("GITHUB_ACTOR") or os.environ.get("MLFLOW_TRACKING_USERNAME")
    try:
        return named or getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


def _open_run(store: Store, name: str, training: str, title: str) -> str:
    for run in _search(store, name, TRAINING, training):
        if RESULT not in run.data.tags:
            return str(run.info.run_id)
    return start_run(store, name, title, {TRAINING: training})


def _search(store: Store, name: str, tag: str, digest: str) -> list[Any]:
    return list(store.client.search_runs([store.experiment(name)], f"tags.`{tag}` = '{digest}'"))


def _metric(key: str, value: float, step: int = 0) -> Any:
    # Class names come from users, and MLflow allows few signs in a metric's name.
    safe = re.sub(r"[^\w/ -]", "_", key)[:250]
    return Metric(re.sub(r"/+", "/", safe).strip("/"), value, int(time.time() * 1000), step)


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
