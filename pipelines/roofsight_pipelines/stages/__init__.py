"""One module for each stage of dvc.yaml, each with a function ``run(project)``."""

import importlib
import os

from roofsight_core.documents import suggest
from roofsight_core.errors import InputError
from roofsight_pipelines.project import open_project
from roofsight_pipelines.repro import reporting_failure

STAGES = ("fingerprint", "gate", "tune", "chips", "train", "fuse", "export", "evaluate")


def run_stage(name: str) -> None:
    """Run a stage in the current folder, as DVC does."""
    if name not in STAGES:
        raise InputError(f"There is no stage '{name}'. {suggest(name, list(STAGES))}")
    with reporting_failure():
        project = open_project(".", os.environ.get("DVC_ROOT"))
        importlib.import_module(f"{__name__}.{name}").run(project)
