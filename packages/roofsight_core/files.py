"""Write files and folders so that they appear whole or not at all."""

import itertools
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from roofsight_core.errors import InputError
from roofsight_core.progress import note

StrPath = str | os.PathLike[str]


def as_list(given: StrPath | Sequence[StrPath]) -> list[str]:
    """For an argument that is one name or path, or several."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [str(each) for each in several]


def check_output(out: Path, overwrite: bool, inputs: Iterable[StrPath] = ()) -> None:
    """Refuse, before any work is done, an output that would destroy something."""
    if not out.exists():
        return
    for given in map(Path, inputs):
        if given.exists() and (out.samefile(given) or out.resolve() in given.resolve().parents):
            raise InputError(f"{out} is, or holds, an input of this command. Choose another --out.")
    if not overwrite and not (out.is_dir() and not any(out.iterdir())):
        raise InputError(f"{out} exists. Choose another --out, or add --overwrite to replace it.")


def check_output_file(out: Path, overwrite: bool, inputs: Iterable[StrPath] = ()) -> None:
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give --out a file name.")
    check_output(out, overwrite, inputs)
    with scratch_beside(out):  # Find an unwritable folder now, not after hours of work.
        pass


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """Yield a draft path with the name of ``path``, on its file system."""
    path = path.absolute()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        folder = tempfile.mkdtemp(prefix=".roofsight-", dir=path.parent)
    except OSError as error:
        raise InputError(
            f"Cannot write in {path.parent}: {error.strerror}. Choose another folder."
        ) from error
    try:
        yield Path(folder, path.name)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    with scratch_beside(path) as draft:
        yield draft
        draft.replace(path)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the place of ``path`` on success."""
    with scratch_beside(path) as draft:
        draft.mkdir()
        yield draft
        previous = draft.with_name(draft.name + ".previous")
        if path.exists():
            path.rename(previous)
        try:
            draft.rename(path)
        except OSError:
            if previous.exists():
                previous.rename(path)
            raise


def publish(draft: Path, out: Path) -> Path:
    """Move a result to ``out`` or, where another program holds that file, beside it."""
    # SQLite keeps a write-ahead log beside a GeoPackage for as long as QGIS has it open.
    if not (out.exists() and out.with_name(out.name + "-wal").exists()):
        try:
            return draft.replace(out)
        except PermissionError:
            pass
    names = (out.with_stem(f"{out.stem}-{number}") for number in itertools.count(2))
    spare = next(name for name in names if not name.exists())
    note(f"{out} is open in another program, so the result is in {spare}.")
    return draft.replace(spare)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, data: object) -> None:
    write_text(path, json.dumps(data, indent=1, ensure_ascii=False, allow_nan=False) + "\n")
