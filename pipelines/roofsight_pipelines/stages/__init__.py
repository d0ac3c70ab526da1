"""A module for each stage of dvc.yaml, with a function ``run(project)``.

Those that differ from task to task are in a package for each.
"""

import importlib
import os

from roofsight_core.documents import suggest
from roofsight_core.errors import InputError
from roofsight_pipelines.project import open_project
from roofsight_pipelines.repro import reporting_failure

STAGES = ("fingerprint", "gate", "tune", "chips", "train", "fuse", "export", "evaluate")


def module_of(stage: str, task: str) -> str:
    is_shared = stage in ("fingerprint", "gate", "evaluate")
    return f"{__name__}.{stage}" if is_shared else f"{__name__}.{task}.{stage}"


def run_stage(name: str) -> None:
    """Run a stage in the current folder, as DVC does."""
    if name not in STAGES:
        raise InputError(f"There is no stage '{name}'. {suggest(name, list(STAGES))}")
    with reporting_failure():
        project = open_project(".", os.environ.get("DVC_ROOT"))
        importlib.import_module(module_of(name, project.params.task)).run(project)
