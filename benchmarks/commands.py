"""What the benchmarks share: the real data, and timed runs of the public commands."""

import os
import platform
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from roofsight_core.machine import core_count


@dataclass(frozen=True)
class Run:
    seconds: float
    output: str


def data_folder() -> Path:
    if "ROOFSIGHT_DATA" not in os.environ:
        sys.exit("Set ROOFSIGHT_DATA to the folder that docs/datasets.md describes.")
    return Path(os.environ["ROOFSIGHT_DATA"]).resolve()


def python(*arguments: object) -> Run:
    """Time a whole Python process."""
    started = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, arguments))} failed:\n{done.stderr}")
    return Run(time.perf_counter() - started, done.stdout)


def roofsight(*arguments: object) -> Run:
    return python("-m", "roofsight", *arguments)


def hardware() -> str:
    return f"{core_count()} cores, {platform.machine()}, Python {platform.python_version()}"
