"""What the fuse stage of every task hands on: the members that ship, and their calibration."""

import time
from pathlib import Path
from typing import Any

from roofsight_core.documents import Strict, read_record
from roofsight_core.files import write_json
from roofsight_metrics.calibration import Promise
from roofsight_pipelines.project import FUSION, Project
from roofsight_serving.manifest import Dwellings, Target

_FILE = "facts.json"


class Choice(Strict):
    seconds: float
    used: list[int]
    """The members' numbers in the plan."""
    chosen: dict[str, list[str]]
    """By target, what answers for it, in words."""
    promises: dict[str, list[Promise]]
    """By target. Where there are two, the first is for buildings without heights."""
    sharpness: float = 1.0
    flips: bool = False
    dwellings: Dwellings | None = None

    def targets(self, classes: dict[str, list[str]]) -> list[Target]:
        return [
            Target(
                name=name,
                classes=classes[name],
                promise=own[-1],
                promise_without_heights=own[0] if own[1:] else None,
            )
            for name, own in self.promises.items()
        ]


def write_choice(folder: Path, started: float, **facts: Any) -> None:
    choice = Choice(seconds=round(time.monotonic() - started, 1), **facts)
    write_json(folder / _FILE, choice.model_dump(mode="json"))


def read_choice(project: Project) -> Choice:
    return read_record(Choice, project / FUSION / _FILE)
