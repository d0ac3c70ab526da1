"""``dvc repro``, such that a stage's error reaches the caller as itself, and only once."""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from roofsight_core.documents import read_document
from roofsight_core.errors import GateError, InputError, RoofsightError
from roofsight_core.files import write_json
from roofsight_core.machine import collect_seldom
from roofsight_pipelines.project import RASTERS, START, Project

_FAILURE_FILE = "ROOFSIGHT_FAILURE_FILE"
_INTERRUPTED = 130


def reproduce(project: Project, pull: bool = False) -> None:
    """DVC gets a process of its own, since it must work in the project's folder.

    With ``pull``, a stage that anyone has run on the same inputs is fetched, not run again.
    """
    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    path = [*(sysconfig.get_path("scripts", scheme) for scheme in schemes), *os.get_exec_path()]
    environment = os.environ | {"PATH": os.pathsep.join(path), "DVC_ROOT": str(project.home)}
    if weights := os.environ.get("ROOFSIGHT_WEIGHTS"):
        environment["ROOFSIGHT_WEIGHTS"] = str(Path(weights).expanduser().absolute())
    with tempfile.TemporaryDirectory() as folder:
        failure = Path(folder, "failure.json")
        environment[_FAILURE_FILE] = str(failure)
        command = [sys.executable, "-P", "-m", __spec__.name, *(["--pull"] if pull else [])]
        code = subprocess.run(command, cwd=project.root, env=environment, check=False).returncode
        message = f"DVC ended with code {code}. Run `roofsight train` again to carry on."
        if failure.exists():
            code, message = read_document(failure)
    if code == _INTERRUPTED:
        raise KeyboardInterrupt
    if code:
        raise (GateError if code == GateError.exit_code else InputError)(message)


@contextmanager
def reporting_failure() -> Iterator[None]:
    """Under ``reproduce``, leave the first error for it to raise, and end without a word."""
    try:
        yield
    except (RoofsightError, KeyboardInterrupt) as error:
        if _FAILURE_FILE not in os.environ:
            raise
        code = getattr(error, "exit_code", _INTERRUPTED)
        if not (failure := Path(os.environ[_FAILURE_FILE])).exists():
            write_json(failure, [code, str(error)])
        raise SystemExit(code) from error


def _reproduce_here(pull: bool) -> None:
    import dvc.stage.run

    from roofsight_pipelines.stages import run_stage
    from roofsight_pipelines.versioning import dvc_repository

    in_a_shell = dvc.stage.run.cmd_run

    def run(stage: Any, *arguments: Any, **options: Any) -> None:
        # A process for each stage would import torch and MLflow five times over.
        if own := re.fullmatch(r"roofsight stage (\w+)", str(stage.cmd)):
            run_stage(own[1])
        else:
            in_a_shell(stage, *arguments, **options)

    dvc.stage.run.cmd_run = run
    tracked = sorted(file for name in (RASTERS, START) for file in Path(name).glob("*.dvc"))
    with reporting_failure(), dvc_repository(Path.cwd()) as repository:
        repository.reproduce([*map(str, tracked), "dvc.yaml"], pull=pull)


if __name__ == "__main__":
    collect_seldom()
    _reproduce_here("--pull" in sys.argv)
