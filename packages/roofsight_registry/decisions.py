"""The record of promotions, refusals and rollbacks: one MLflow run for each."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from roofsight_registry.runs import all_runs, start_run, started
from roofsight_registry.store import Store

_OUTCOME, _VERSION, _REASON = "roofsight.outcome", "roofsight.version", "roofsight.reason"


@dataclass(frozen=True)
class Entry:
    when: str
    who: str
    outcome: str
    version: int
    reason: str | None
    run: str
    """The MLflow run that holds the evidence."""


def open_decision(
    store: Store,
    name: str,
    version: int,
    outcome: str,
    reason: str | None,
    summary: str,
    files: Mapping[str, bytes],
) -> str:
    """Put a decision and its evidence on record. It stands once ``close_decision`` is called."""
    tags = {_OUTCOME: outcome, _VERSION: str(version), "mlflow.note.content": summary[:7000]}
    tags |= {_REASON: reason[:4000]} if reason else {}
    run = start_run(store, _experiment(name), f"{outcome}: version {version}", tags)
    with tempfile.TemporaryDirectory() as folder:
        for file, content in files.items():
            Path(folder, file).write_bytes(content)
        store.client.log_artifacts(run, folder)
    return run


def close_decision(store: Store, run: str, stands: bool = True) -> None:
    store.client.set_terminated(run, "FINISHED" if stands else "KILLED")


def list_decisions(store: Store, name: str) -> list[Entry]:
    """Oldest first."""
    entries = []
    for run in all_runs(store, _experiment(name)):
        tags = run.data.tags
        if run.info.status != "KILLED" and _OUTCOME in tags:
            outcome = tags[_OUTCOME] + ("" if run.info.status == "FINISHED" else " (interrupted)")
            who, version = tags.get("mlflow.user", ""), int(tags[_VERSION])
            entries.append(
                Entry(started(run), who, outcome, version, tags.get(_REASON), run.info.run_id)
            )
    return entries


def _experiment(name: str) -> str:
    return f"{name} decisions"
