"""Notes and progress bars. They go to stderr, so that stdout holds results only."""

import sys
from typing import Any

from tqdm import tqdm


def note(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def progress_bar(title: str, total: int, unit: str, done: int = 0) -> "tqdm[Any]":
    """A live bar on a terminal; in a log, one line now and then."""
    return tqdm(
        desc=title,
        total=total,
        initial=done,
        unit=f" {unit}",
        file=sys.stderr,
        delay=1,
        mininterval=0.2 if sys.stderr.isatty() else 30,
        maxinterval=60,
    )


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """``counted(2, "building")`` is "2 buildings"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
