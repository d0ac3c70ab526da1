"""Commands that compare versions and choose the champion, by hand or in CI."""

import json
import signal
from dataclasses import asdict
from typing import Annotated

from typer import Context, Option

import roofsight
from roofsight.cli import options

_Reason = Annotated[str | None, Option(metavar="TEXT", help="Why, for the record.")]


def runs(project: options.Project = ".", as_json: options.Json = False) -> None:
    """Compare the trainings, versions and decisions so far."""
    from roofsight_report.text import describe_runs

    found = roofsight.runs(project)
    print(json.dumps([asdict(run) for run in found], indent=1) if as_json else describe_runs(found))


def ui(
    project: options.Project = ".",
    port: Annotated[
        int | None, Option(metavar="N", help="5000 by default, or any that is free.")
    ] = None,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
) -> None:
    """Open the runs in MLflow, on this machine only."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the server stops too.
    roofsight.ui(project, port=port, browser=browser)


def promote(
    context: Context,
    project: options.Project = ".",
    version: Annotated[int | None, Option(metavar="N", help="By default, the challenger.")] = None,
    accept_labels: Annotated[
        bool, Option("--accept-labels", help="Take changed test labels as the truth.")
    ] = False,
    force: Annotated[
        bool, Option("--force", help="Promote whatever the comparison shows.")
    ] = False,
    reason: _Reason = None,
) -> None:
    """Make a version champion, if it is shown to be no worse."""
    print(roofsight.promote(**options.given(context)))


def rollback(project: options.Project = ".", reason: _Reason = None) -> None:
    """Restore the previous champion."""
    print(roofsight.rollback(project, reason=reason))


def ci_retrain(
    context: Context,
    project: options.Project = ".",
    promote: Annotated[
        bool, Option("--promote", help="Register, and promote through the gate.")
    ] = False,
    base: Annotated[str | None, Option(metavar="REVISION", help="Also show its figures.")] = None,
    out: Annotated[str | None, Option(metavar="FILE.md", help="Where to write the report.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Pull, reproduce, push, and report the comparison."""
    print(roofsight.ci_retrain(**options.given(context)).report)


def ci_score(project: options.Project = ".") -> None:
    """Score the jobs in params.yaml with the champion."""
    for path in roofsight.ci_score(project):
        print(f"Wrote {path}.")
