"""Find the layer in a zip file."""

import zipfile
from pathlib import Path

from roofsight_core.errors import InputError

# A download often holds a preview or a table of notes beside its layer.
_BY_RANK = (
    (".shp", ".gpkg", ".geojson", ".fgb", ".gdb", ".tab", ".gml"),
    (".kml", ".kmz"),
    (".csv", ".xlsx", ".ods"),
    (".json",),
)


def unpacked_size(file: Path) -> int:
    if not zipfile.is_zipfile(file):
        return file.stat().st_size
    with zipfile.ZipFile(file) as archive:
        return sum(member.file_size for member in archive.infolist())


def unzipped(path: Path, folder: Path) -> Path:
    """Unpack it into ``folder``, and return what to read there."""
    with zipfile.ZipFile(path) as archive:
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise InputError(f"{path} is locked with a password. Unzip it first.")
        archive.extractall(folder)
    files = sorted(folder.rglob("[!.]*"))  # A Mac adds a hidden twin of each file.
    ranks = ([file for file in files if file.suffix.lower() in kinds] for kinds in _BY_RANK)
    found = next(filter(None, ranks), [])
    if len(found) == 1:
        return found[0]
    if found and {(f.parent, f.suffix.lower()) for f in found} == {(found[0].parent, ".shp")}:
        return found[0].parent  # To GDAL, a folder of shapefiles is one file of layers.
    names = ", ".join(file.name for file in found[:10]) or "no shapefile or other layer"
    raise InputError(f"{path} holds {names}. Unzip it, and name the one file to read.")
