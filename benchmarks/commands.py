"""What the benchmarks share: the real data, and timed runs of the public commands."""

import os
import platform
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from roofsight_core.machine import core_count


@dataclass(frozen=True)
class Run:
    seconds: float
    output: str
    peak_gb: float


def data_folder() -> Path:
    if "ROOFSIGHT_DATA" not in os.environ:
        sys.exit("Set ROOFSIGHT_DATA to the folder that docs/datasets.md describes.")
    return Path(os.environ["ROOFSIGHT_DATA"]).resolve()


def python(*arguments: object, folder: Path | None = None, until: str | None = None) -> Run:
    """Time a whole Python process, or a server ``until`` it prints that. Memory counts children."""
    started, peak, stopped = time.perf_counter(), 0, None
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = psutil.Popen([sys.executable, *map(str, arguments)], cwd=folder, **pipes)
    while True:
        try:
            output, errors = process.communicate(timeout=0.1)
            break
        except subprocess.TimeoutExpired as waiting:
            with suppress(psutil.Error):
                family = (process, *process.children(recursive=True))
                peak = max(peak, sum(each.memory_info().rss for each in family))
            if until and not stopped and until.encode() in (waiting.output or b""):
                stopped = time.perf_counter()
                process.terminate()
    if process.returncode:
        sys.exit(f"{' '.join(map(str, arguments))} failed:\n{errors}")
    return Run((stopped or time.perf_counter()) - started, output, peak / 1e9)


def roofsight(*arguments: object) -> Run:
    return python("-m", "roofsight", *arguments)


def hardware() -> str:
    return f"{core_count()} cores, {platform.machine()}, Python {platform.python_version()}"
