"""Keep a job's finished shards beside its output, so that the same command carries on."""

import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from roofsight_core.errors import InputError
from roofsight_core.progress import note
from roofsight_serving.runtime import Arrays

_SHARDS = "shards-"


@dataclass(frozen=True)
class Shards:
    folder: Path

    def load(self, number: int) -> Arrays | None:
        try:
            with open(self.folder / f"{number}.npz", "rb") as stream, np.load(stream) as arrays:
                return dict(arrays)
        # A power cut may leave a file that is short, or fails its checksum. It is done again.
        except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
            return None

    def commit(self, number: int, arrays: Arrays) -> None:
        draft = self.folder / f"{number}.draft"
        with draft.open("wb") as stream:
            np.savez(stream, allow_pickle=False, **arrays)
        os.replace(draft, draft.with_suffix(".npz"))


def open_shards(workplace: Path, key: str) -> Shards:
    """The shards of the job that ``key`` names. Those of any other job are deleted."""
    folder = workplace / f"{_SHARDS}{key[:32]}"
    for other in workplace.glob(f"{_SHARDS}*"):
        if other != folder:
            note("The inputs, the model or the settings have changed, so the job starts afresh.")
            shutil.rmtree(other)
    folder.mkdir(exist_ok=True)
    return Shards(folder)


@contextmanager
def workplace_for(out: Path | None) -> Iterator[Path | None]:
    """A folder beside ``out`` for one job at a time. It outlasts a failure if it holds a shard."""
    if out is None:
        yield None
        return
    folder = out.absolute().with_name(f".roofsight-job-{out.name}")
    folder.mkdir(exist_ok=True)
    lock, is_kept = FileLock(folder / "lock"), False
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another job is writing {out}. Wait, or choose another --out.") from None
    try:
        yield folder
    except BaseException:
        if is_kept := any(folder.glob(f"{_SHARDS}*/*.npz")):
            note(f"The work so far is kept in {folder}. The same command carries on from there.")
        raise
    finally:
        lock.release()
        if not is_kept:
            shutil.rmtree(folder, ignore_errors=True)
