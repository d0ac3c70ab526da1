"""A model's runs, with the versions and decisions that came of them."""

import math
from dataclasses import dataclass

from roofsight_registry.decisions import Entry, list_decisions
from roofsight_registry.runs import BUNDLE, COMMIT, DATA, TRAINING, UNCOMMITTED, all_runs, started
from roofsight_registry.store import Store
from roofsight_registry.versions import aliases, all_versions


@dataclass(frozen=True)
class Run:
    id: str
    name: str
    started: str
    status: str
    version: int | None
    """None for a training that is not registered, such as a DVC experiment."""
    aliases: list[str]
    bundle: str | None
    data: str | None
    commit: str | None
    uncommitted_changes: bool
    params: dict[str, str]
    metrics: dict[str, float]
    decisions: list[Entry]


def list_runs(store: Store, name: str) -> list[Run]:
    """Oldest first."""
    versions = {version.tags.get(BUNDLE): version for version in all_versions(store, name)}
    held, decisions, runs = aliases(store, name), list_decisions(store, name), []
    for run in all_runs(store, name):
        if TRAINING not in (tags := run.data.tags):
            continue
        version = versions.get(tags.get(BUNDLE, ""))
        number = version.number if version else None
        is_source = version is not None and version.run == run.info.run_id
        lineage = version.tags if version and is_source else tags
        runs.append(
            Run(
                id=run.info.run_id,
                name=run.info.run_name,
                started=started(run),
                status=run.info.status.lower(),
                version=number,
                aliases=sorted(alias for alias, holder in held.items() if holder == number),
                bundle=tags.get(BUNDLE),
                data=tags.get(DATA),
                commit=lineage.get(COMMIT),
                uncommitted_changes=lineage.get(UNCOMMITTED) == "true",
                params=dict(sorted(run.data.params.items())),
                metrics={k: v for k, v in sorted(run.data.metrics.items()) if math.isfinite(v)},
                decisions=[entry for entry in decisions if is_source and entry.version == number],
            )
        )
    return runs
