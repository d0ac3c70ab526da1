"""Write a layer in the format that its extension names, whole or not at all."""

import glob
import json
import re
import shutil
import sqlite3
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from roofsight_core.errors import InputError
from roofsight_core.files import StrPath, check_output_file, publish, scratch_beside
from roofsight_geo.crs import LONLAT
from roofsight_geo.vector_files import PARQUET_SUFFIXES, is_mangled, with_index

_HAS_A_PRJ = re.compile(r"\.(asc|bil|flt|wld|(tf|tiff?|pg|png|jg|jpe?g|j2)w)", re.IGNORECASE)
_FORMULA = r"[=@\t\r]|[+-](?:$|[\d.]*[^\d.])"


def check_layer_output(out: Path, overwrite: bool, inputs: Iterable[StrPath]) -> None:
    if out.suffix.lower() not in _WRITERS:
        raise InputError(f"{out} has no known format. End --out in one of {', '.join(_WRITERS)}.")
    check_output_file(out, overwrite, inputs)
    beside = out.parent.glob(f"{glob.escape(out.stem)}.*") if out.suffix.lower() == ".csv" else ()
    for other in (file for file in beside if _HAS_A_PRJ.fullmatch(file.suffix)):
        raise InputError(f"{out} would share its .prj with {other.name}. Choose another --out.")


def write_layer(frame: Any, out: Path, style: str | None = None) -> Path:
    """Write the frame and return where it went, which is not ``out`` if that is locked.

    A GeoPackage carries the QML ``style``. An inventory has one by default.
    """
    with drafted_layer(frame, out, style) as put_in_place:
        return put_in_place()


@contextmanager
def drafted_layer(frame: Any, out: Path, style: str | None = None) -> Iterator[Callable[[], Path]]:
    """For a command with several outputs, of which none may appear until all are made."""
    # Imported here, since styles need the inventory's columns, and those need this module.
    from roofsight_geo.styles import default_style, store_style

    def put_in_place() -> Path:
        written = publish(draft, out)
        if (projection := draft.with_suffix(".prj")).exists():
            projection.replace(written.with_suffix(".prj"))
        return written

    with scratch_beside(out) as draft:
        try:
            _WRITERS[out.suffix.lower()](with_index(frame), draft, out)
            if out.suffix.lower() == ".gpkg":
                store_style(draft, draft.stem, style or default_style(frame))
        except (DataSourceError, DataLayerError, sqlite3.Error) as error:
            raise InputError(f"Cannot write {out}: {error}. Choose another --out.") from error
        yield put_in_place


def free_name(name: str, taken: Iterable[object], ending: str = "_") -> str:
    """``name``, lengthened until it differs from those taken in more than letter case."""
    folded = {str(other).casefold() for other in taken}
    while name.casefold() in folded:
        name += ending
    return name


def _geopackage(frame: Any, draft: Path, out: Path) -> None:
    if out.exists():  # Its other layers, and QGIS's styles, stay.
        with closing(sqlite3.connect(out)) as old, closing(sqlite3.connect(draft)) as new:
            old.backup(new)
    names: list[str] = []
    for name in frame.columns:  # SQLite cannot tell "Name" from "name".
        names.append(free_name(str(name), names))
    geometry = names[frame.columns.get_loc(frame.geometry.name)]
    frame = frame.set_axis(names, axis=1).set_geometry(geometry)
    # GDAL makes a column called fid the key, and would sort the rows by it.
    key = frame.get("fid")
    is_key = key is not None and key.dtype.kind == "i" and key.notna().all()
    is_key = is_key and key.is_unique and key.is_monotonic_increasing and (key > 0).all()
    options = {
        "FID": "fid" if is_key else free_name("fid", names),
        "GEOMETRY_NAME": free_name("geom", set(names) - {geometry}),
    }
    _with_gdal(frame, draft, "GPKG", options)


def _geojson(frame: Any, draft: Path, out: Path) -> None:
    if frame.crs.to_authority() is None:
        raise InputError(f"{out} cannot name the footprints' CRS. Write a .gpkg instead.")
    _with_gdal(frame, draft, "GeoJSON", {"SIGNIFICANT_FIGURES": "17"})


def _flatgeobuf(frame: Any, draft: Path, out: Path) -> None:
    # The index would sort the rows, and refuse those with no geometry.
    _with_gdal(frame, draft, "FlatGeobuf", {"SPATIAL_INDEX": "NO"})


def _parquet(frame: Any, draft: Path, out: Path) -> None:
    try:
        frame.to_parquet(draft, index=False)
    except pa.ArrowException:  # Free-form tags fit no one type.
        _flattened(frame).to_parquet(draft, index=False)


def write_csv(table: Any, path: Path, encoding: str = "utf-8-sig") -> None:
    """Write a table in which no text is a formula. The default mark tells Excel the encoding."""
    table = table.copy(deep=False)
    for name in table.columns:
        if pd.api.types.is_string_dtype(table[name].dtype) or table[name].dtype == "category":
            table[name] = _defused(table[name])
    table.columns = _defused(table.columns.to_series())
    table.to_csv(path, index=False, encoding=encoding, lineterminator="\n")


def _csv(frame: Any, draft: Path, out: Path) -> None:
    table = pd.DataFrame(_flattened(frame).drop(columns=frame.geometry.name))
    wkt = shapely.to_wkt(np.asarray(frame.geometry.values), rounding_precision=-1)
    table.insert(len(table.columns), free_name("geometry", table.columns), wkt)
    write_csv(table, draft)
    if not frame.crs.equals(LONLAT, ignore_axis_order=True) or out.with_suffix(".prj").exists():
        _write_projection(frame.crs, draft, out)


def _write_projection(crs: Any, draft: Path, out: Path) -> None:
    if not out.with_suffix(".shp").exists():
        draft.with_suffix(".prj").write_text(crs.to_wkt("WKT1_GDAL") or crs.to_wkt(), "utf-8")
    elif not crs.equals(pyogrio.read_info(out.with_suffix(".shp"))["crs"] or LONLAT):
        raise InputError(f"{out} would share its .prj with a shapefile. Choose another --out.")


def _defused(text: Any) -> Any:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    text = text.astype("string[pyarrow]")
    risky = text.str.match(f"(?:{_FORMULA})", na=False)
    return text.mask(risky, "'" + text) if risky.any() else text


def _flattened(frame: Any) -> Any:
    """Lists and records as JSON text, and mixed columns as text, for formats without them."""
    frame = frame.copy(deep=False)
    for name in frame.columns:
        column = frame[name]
        if column.dtype == "geometry" and name != frame.geometry.name:
            frame[name] = column.to_wkt()
        elif column.dtype == object:
            kind = pd.api.types.infer_dtype(column)
            if kind.startswith("mixed") or kind in ("empty", "unknown-array"):
                frame[name] = column.map(_as_text, na_action="ignore").astype("string")
    return frame


def _as_text(value: Any) -> str:
    if not isinstance(value, list | dict | tuple | np.ndarray):
        return str(value)
    return json.dumps(
        value, ensure_ascii=False, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v)
    )


def _with_gdal(frame: Any, draft: Path, driver: str, options: dict[str, str]) -> None:
    with warnings.catch_warnings(), _at_a_plain_path(draft) as path:
        warnings.filterwarnings("ignore", "'crs' was not provided")
        pyogrio.write_dataframe(
            _flattened(frame),
            path,
            layer=draft.stem,
            driver=driver,
            layer_options=options,
            promote_to_multi=False,
            use_arrow=True,
        )


@contextmanager
def _at_a_plain_path(draft: Path) -> Iterator[Path]:
    if not is_mangled(draft):
        yield draft
        return
    with TemporaryDirectory() as folder:
        plain = Path(folder, "layer" + draft.suffix)
        if draft.exists():
            shutil.move(draft, plain)
        yield plain
        shutil.move(plain, draft)


_WRITERS = {
    ".gpkg": _geopackage,
    **dict.fromkeys(PARQUET_SUFFIXES, _parquet),
    ".geojson": _geojson,
    ".fgb": _flatgeobuf,
    ".csv": _csv,
}
