"""``promote`` and ``rollback``."""

from roofsight_core.errors import GateError, InputError
from roofsight_core.files import StrPath
from roofsight_pipelines.project import open_project
from roofsight_pipelines.promotion import promote_version, roll_back
from roofsight_pipelines.tracking import project_store
from roofsight_pipelines.verdict import Decision
from roofsight_registry.versions import CHALLENGER, CHAMPION, aliases, find_version


def promote(
    project: StrPath = ".",
    *,
    version: int | None = None,
    accept_labels: bool = False,
    force: bool = False,
    reason: str | None = None,
) -> Decision:
    """Make the challenger, or ``version``, champion if it is shown to be no worse.

    A refusal is recorded too, and raises ``GateError``.
    """
    if (force or accept_labels) and not (reason or "").strip():
        option = "--force" if force else "--accept-labels"
        raise InputError(f'{option} goes on record with its reason. Add --reason "TEXT".')
    opened = open_project(project)
    name = opened.params.name
    with project_store(opened) as store:
        held = aliases(store, name)
        waiting = CHAMPION if CHAMPION in held and CHALLENGER not in held else CHALLENGER
        chosen = find_version(store, name, waiting if version is None else version)
        decision = promote_version(opened, store, chosen, force, accept_labels, reason)
    if decision.outcome == "refused":
        raise GateError(str(decision))
    return decision


def rollback(project: StrPath = ".", *, reason: str | None = None) -> Decision:
    """Restore the champion before the present one."""
    opened = open_project(project)
    with project_store(opened) as store:
        return roll_back(store, opened.params.name, reason)
