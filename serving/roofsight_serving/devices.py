"""Find this machine's GPUs."""

import ctypes
import os
import platform
import sys
from functools import cache

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from roofsight_core.errors import InputError

CPU, CUDA = "cpu", "cuda"
_claims: list[FileLock] = []


class NoCuda(InputError):
    @property
    def cause(self) -> str:
        return str(self.args[0])

    def __str__(self) -> str:
        return f"--device cuda was asked for, but {self.cause}. Use --device cpu or auto."


def choose_device(wanted: str) -> str:
    if wanted not in ("auto", CPU, CUDA):
        raise InputError(f"--device is auto, cpu or cuda, not '{wanted}'.")
    if wanted != CPU and gpu_count():
        return CUDA
    if wanted == CUDA:
        raise NoCuda("no CUDA GPU was found")
    return CPU


def gpu_count() -> int:
    """Ask the driver, since ONNX Runtime lists CUDA whether or not there is a GPU."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int()
    found = driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0
    return count.value if found else 0


@cache
def claim_gpu(count: int) -> int:
    """The first of ``count`` GPUs that no other worker holds. It is held until the process ends."""
    folder = user_cache_path("roofsight", ensure_exists=True)
    for number in range(count if count > 1 else 0):
        lock = FileLock(folder / f"gpu-{platform.node()}-{number}.lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            continue
        _claims.append(lock)
        return number
    return os.getpid() % max(count, 1)
