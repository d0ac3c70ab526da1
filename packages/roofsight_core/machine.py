"""What this process may use of the machine."""

import gc
import os


def core_count() -> int:
    """The cores granted to this process, which in a container are fewer than the host's."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def collect_seldom() -> None:
    """For a process of our own. Its libraries make millions of objects that last, and Python's
    collector would go through them again and again."""
    gc.set_threshold(200_000)
