"""Promote through the gate, roll back, and keep the record of both."""

import io
from pathlib import PurePosixPath
from textwrap import indent
from typing import Any

from roofsight_core.errors import GateError, InputError
from roofsight_core.progress import note
from roofsight_metrics.splits import TEST
from roofsight_pipelines import project as files
from roofsight_pipelines.contest import Contestant, hold_contest, read_table
from roofsight_pipelines.project import Project
from roofsight_pipelines.tables import place_of, with_labels
from roofsight_pipelines.verdict import Decision, judge
from roofsight_registry import champion as throne
from roofsight_registry.decisions import close_decision, open_decision
from roofsight_registry.runs import read_artifact
from roofsight_registry.store import Store
from roofsight_registry.versions import CHAMPION, Version, aliases, fetch_bundle, find_version
from roofsight_serving.bundle import open_bundle
from roofsight_serving.runtime import load_network

_FROZEN_LABELS = "frozen-test-labels.parquet"


def promote_version(
    project: Project,
    store: Store,
    version: Version,
    force: bool = False,
    accept_labels: bool = False,
    reason: str | None = None,
) -> Decision:
    """Decide, record and act. A refusal is returned, not raised."""
    while True:
        champion = current_champion(store, version.name)
        basics = {
            "name": version.name,
            "version": version.number,
            "champion": champion and champion.number,
            "reason": reason,
        }
        if champion and champion.number == version.number:
            return Decision.model_validate(basics | {"outcome": "unchanged"})
        try:
            challenger = _contestant(store, version)
        except _Unsound as fault:  # No force makes a champion of a bundle that cannot score.
            decision = Decision.model_validate(
                basics | {"outcome": "refused", "verdict": "worse", "reasons": [str(fault)]}
            )
            close_decision(store, record(store, decision))
            return decision
        evidence, frozen = _weigh(project, store, challenger, champion, accept_labels)
        outcome = (
            "promoted" if evidence["verdict"] == "no worse" else "forced" if force else "refused"
        )
        decision = Decision.model_validate(basics | evidence | {"outcome": outcome})
        run = record(store, decision, None if outcome == "refused" else frozen)
        stands = outcome == "refused" or throne.crown(store, version, champion, run)
        close_decision(store, run, stands)
        if stands:
            return decision
        note("The champion changed meanwhile, so the comparison starts again.")


def rehearse(project: Project, store: Store) -> Decision:
    """What the gate would say of the project's own bundle. Nothing is recorded or moved."""
    name = project.params.name
    champion = current_champion(store, name)
    learned = read_table((project / files.FOOTPRINTS).read_bytes())
    bundle = open_bundle(project / files.BUNDLE)
    challenger = Contestant(bundle, load_network(bundle, "auto"), learned)
    evidence, _ = _weigh(project, store, challenger, champion, False)
    outcome = "would pass" if evidence["verdict"] == "no worse" else "refused"
    basics = {
        "name": name,
        "version": None,
        "champion": champion and champion.number,
        "outcome": outcome,
    }
    return Decision.model_validate(basics | evidence)


def crown_first(project: Project, store: Store, version: Version, decision: Decision) -> None:
    """With no champion to compare, the floors on the bundle's own test figures decide."""
    run = record(store, decision, read_table((project / files.TEST).read_bytes()))
    close_decision(store, run, throne.crown(store, version, None, run))


def roll_back(store: Store, name: str, reason: str | None) -> Decision:
    champion = find_version(store, name, CHAMPION)
    if not (earlier := throne.predecessors(champion)):
        raise InputError(
            f"Version {champion.number} of {name} is the first champion: none came before."
        )
    version = find_version(store, name, earlier[-1])
    load_network(fetch_bundle(store, version), "auto")
    decision = Decision(
        name=name,
        version=version.number,
        champion=champion.number,
        outcome="rolled back",
        reason=reason,
    )
    run = record(store, decision)
    stands = throne.restore(store, version, champion)
    close_decision(store, run, stands)
    if not stands:
        raise GateError(
            "The champion changed meanwhile, so nothing was rolled back. See `roofsight runs`."
        )
    return decision


def current_champion(store: Store, name: str) -> Version | None:
    number = aliases(store, name).get(CHAMPION)
    return None if number is None else find_version(store, name, number)


def record(store: Store, decision: Decision, frozen: Any = None) -> str:
    contents = {"decision.json": decision.model_dump_json(indent=1).encode()}
    if frozen is not None:
        frozen.to_parquet(buffer := io.BytesIO(), index=False)
        contents[_FROZEN_LABELS] = buffer.getvalue()
    # A rollback is filed under the version that it removed.
    subject = decision.champion if decision.outcome == "rolled back" else decision.version
    assert subject is not None
    summary = indent(str(decision), "    ")  # As code, so that no name in it is read as Markdown.
    return open_decision(
        store, decision.name, subject, decision.outcome, decision.reason, summary, contents
    )


class _Unsound(Exception):
    """A bundle that does not verify."""


def _contestant(store: Store, version: Version) -> Contestant:
    try:
        bundle = fetch_bundle(store, version)
        network = load_network(bundle, "auto")
    except InputError as error:
        raise _Unsound(f"version {version.number} does not verify: {error}") from error
    return Contestant(bundle, network, _logged(store, version, files.FOOTPRINTS))


def _logged(store: Store, version: Version, file: str) -> Any:
    return read_table(read_artifact(store, version.run, f"project/{PurePosixPath(file).name}"))


def _weigh(
    project: Project,
    store: Store,
    challenger: Contestant,
    version: Version | None,
    accept_labels: bool,
) -> tuple[dict[str, Any], Any]:
    """A decision's evidence, and the test labels to freeze if the challenger wins."""
    # Imported here: Great Expectations takes seconds to load, and `train` has no need of it.
    from roofsight_gates.findings import enforce
    from roofsight_pipelines.stages.gate import examine

    findings, selection = examine(project, extend=True)
    if selection is None:
        enforce(findings)
    assert selection is not None
    current = with_labels(place_of(selection.roofs), selection.labels)
    current = current[current.side == TEST].reset_index(drop=True)
    champion = frozen = None
    try:
        if version:
            champion = _contestant(store, version)
            run = version.tags.get(throne.FROZEN_RUN)  # None if the alias was set in MLflow itself.
            frozen = (
                read_table(read_artifact(store, run, _FROZEN_LABELS))
                if run
                else _logged(store, version, files.TEST)
            )
    except _Unsound as fault:
        return {"verdict": "too little evidence", "reasons": [f"the champion, {fault}"]}, current
    contest = hold_contest(project, challenger, current, champion, frozen)
    verdict, reasons, notes = judge(contest, challenger, champion, project.params, accept_labels)
    evidence = {
        "verdict": verdict,
        "reasons": reasons,
        "notes": notes,
        "changed_labels": contest.changed_labels,
        "accepted_labels": accept_labels,
        "rules": project.params.promotion,
        "scores": contest.scores,
        "comparisons": contest.comparisons,
    }
    return evidence, current if accept_labels else contest.carried
