"""A project's folder: where each of its files is."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from roofsight_core.documents import read_record
from roofsight_core.errors import InputError
from roofsight_core.files import StrPath
from roofsight_pipelines.params import Params

PARAMS, SURVEYS, LEDGER = "params.yaml", "surveys.yaml", "split.json"
LOCAL_SURVEYS, SCRATCH = "surveys.local.yaml", ".roofsight"
ANNOTATIONS, RASTERS, FINGERPRINTS, BUNDLE = "annotations", "rasters", "fingerprints", "bundle"
START = "start"

# What the stages hand each other, as dvc.yaml names it.
FOOTPRINTS, LABELS, TEST = "work/footprints.parquet", "work/labels.parquet", "work/test.parquet"
PLAN, VIEWS, CHIPS = "work/plan.json", "work/views.json", "work/chips"
NETWORKS, FUSION = "work/networks", "work/fusion"
DRAFT_MANIFEST, SPEED = "work/manifest.json", "work/speed.json"
GATE_PAGE, CARD, PICTURES = "reports/gate.html", "reports/card.html", "reports/pictures"
DATA_REPORT, METRICS = "reports/data.json", "reports/metrics.json"
CURVES, CONFUSION = "reports/curves.csv", "reports/confusion.csv"


@dataclass(frozen=True)
class Project:
    root: Path
    home: Path
    """Where files outside git are. It is ``root``, except in a queued DVC experiment."""

    def __truediv__(self, name: str) -> Path:
        return self.root / name

    @cached_property
    def params(self) -> Params:
        return read_record(Params, self / PARAMS)

    @property
    def scratch(self) -> Path:
        """Checkpoints and caches, which cost only time to lose."""
        folder = self.home / SCRATCH
        folder.mkdir(exist_ok=True)
        return folder

    @property
    def weights(self) -> Path | None:
        named = os.environ.get("ROOFSIGHT_WEIGHTS") or self.params.machine.weights
        return self.home / Path(named).expanduser() if named else None

    def training(self) -> FileLock:
        """The lock on the workshop. A killed `train` may leave its stage running."""
        return FileLock(self.scratch / "training.lock")

    def changing(self) -> FileLock:
        """The lock on the surveys, the batches and the ledger."""
        return FileLock(self.scratch / "state.lock")


def is_project(folder: Path) -> bool:
    return (folder / PARAMS).is_file() and (folder / SURVEYS).is_file()


def open_project(folder: StrPath, home: StrPath | None = None) -> Project:
    root = Path(folder).expanduser().resolve()
    if not is_project(root):
        raise InputError(
            f"{root} is not a Roofsight project: it lacks {PARAMS} or {SURVEYS}. "
            "Name a project's folder, or make one with `roofsight init`."
        )
    return Project(root, Path(home).resolve() if home else root)
