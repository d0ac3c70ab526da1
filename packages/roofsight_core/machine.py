"""What this process may use of the machine."""

import os


def core_count() -> int:
    """The cores granted to this process, which in a container are fewer than the host's."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1
