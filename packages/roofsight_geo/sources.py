"""Expand what a user names (a file, folder, glob or URL) into raster files."""

import glob
import os
import re
from collections.abc import Iterator, Sequence, Set
from pathlib import Path

from roofsight_core.errors import InputError
from roofsight_core.files import StrPath
from roofsight_core.progress import counted, note

RASTER_SUFFIXES = {".tif", ".tiff", ".jp2", ".img", ".jpg", ".jpeg", ".png", ".webp", ".vrt"}
HEIGHT_SUFFIXES = {".tif", ".tiff", ".jp2", ".img", ".asc", ".bil", ".flt", ".vrt"}
CUBE_SUFFIXES = {".hdr", ".bsq", ".bil", ".bip", ".dat", ".img", ".tif", ".tiff", ".vrt"}
_PIXEL_SUFFIXES = (RASTER_SUFFIXES | HEIGHT_SUFFIXES | CUBE_SUFFIXES) - {".vrt"}
POINT_SUFFIXES = {".las", ".laz"}
_PICTURES = (".png", ".jpg", ".jpeg", ".webp")


def is_url(source: StrPath) -> bool:
    return bool(re.match(r"[a-z][a-z0-9+]+://|/vsi", os.fspath(source)))


def is_pixels(source: str) -> bool:
    """Named as a local file of pixels, which has no business on the network, whatever it holds."""
    return not is_url(source) and Path(source).suffix.lower() in _PIXEL_SUFFIXES


def without_secrets(text: str) -> str:
    """With no password or signature left in any URL."""
    return re.sub(r"(://[^\s?]*)\?[^\s'\"]*", r"\1", re.sub(r"(?<=://)[^/\s]*@", "", text))


def located(source: str, base: Path) -> str:
    """A URL as it is, and a path as seen from the folder ``base``."""
    return source if is_url(source) else str(base / Path(source).expanduser())


def find_rasters(sources: Sequence[StrPath], suffixes: Set[str] = RASTER_SUFFIXES) -> list[str]:
    """The files in the order given; within a folder or glob, by name with numbers counted."""
    found: dict[str, None] = {}
    for source in sources:
        for path in _expand(os.fspath(source), suffixes):
            found.pop(path, None)
            found[path] = None
    return list(found)


def _expand(source: str, suffixes: Set[str]) -> list[str]:
    if is_url(source):
        return [source]
    path = Path(source).expanduser()
    if path.is_file():
        return [os.path.abspath(path)]
    matches = [path] if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))
    files = {
        os.path.abspath(file)
        for match in matches
        for file in _files_under(match, set())
        if file.suffix.lower() in suffixes
    }
    # A VRT beside its tiles is only an index of them.
    files = {file for file in files if not file.lower().endswith(".vrt")} or files
    if (loose := set(filter(_is_loose_picture, files))) and loose != files:
        note(f"Skipped {counted(len(loose), 'picture')} with no world file, such as {min(loose)}.")
        files -= loose
    if not files:
        cause = "holds no usable file" if path.is_dir() else "does not exist, and matches no file"
        raise InputError(f"{source} {cause} ({', '.join(sorted(suffixes))}). Check the path.")
    return sorted(files, key=_natural_order)


def _is_loose_picture(file: str) -> bool:
    stem, suffix = os.path.splitext(file)
    if suffix.lower() not in _PICTURES:
        return False
    endings = (f"{suffix}.aux.xml", f"{suffix}w", f"{suffix[:2]}{suffix[-1]}w", ".wld")
    return not any(
        os.path.exists(stem + case(ending))
        for ending in endings
        for case in (str, str.lower, str.upper)
    )


def _files_under(path: Path, visited: set[Path]) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in visited:  # Linked folders may form a loop.
        visited.add(real)
        for child in sorted(path.iterdir()):
            if not child.name.startswith("."):
                yield from _files_under(child, visited)


def _natural_order(path: str) -> tuple[list[str], str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", path)], path
