"""Read a vector file or a table into a frame, with its columns as they were saved."""

import csv
import os
import warnings
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyogrio.util import vsi_path

from roofsight_core.documents import suggest
from roofsight_core.errors import InputError
from roofsight_core.limits import GB, require_within
from roofsight_core.privacy import GDAL_OFFLINE
from roofsight_geo.archives import unpacked_size, unzipped
from roofsight_geo.crs import crs_beside
from roofsight_geo.table_files import GEOMETRY_HEADS, csv_dataset

PARQUET_SUFFIXES = (".parquet", ".geoparquet")
LAYER_MARK = "|layername="  # As QGIS writes it.
_CSV, _SHEETS, _JSON = (".csv", ".tsv", ".txt"), (".xlsx", ".ods"), (".geojson", ".json")
_KML = (".kml", ".kmz")
_OPEN_OPTIONS = {
    ".shp": {"ADJUST_TYPE": "YES"},  # Or ids of 19 digits are read as floats.
    **{suffix: {"DATE_AS_STRING": "YES"} for suffix in _JSON},
}
_KML_LOOKS = ["altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "icon"]
_MOST_ROWS, _MOST_BYTES, _MOST_XML_BYTES = 50_000_000, 20 * GB, 2 * GB
_SPLIT_IT = "Split it by district, or keep only the rows that the rasters cover."
_FAULTS = (DataSourceError, DataLayerError, OSError, EOFError, ValueError, pa.ArrowException)
# pandas would turn whole numbers with a blank among them into floats, and round long ids.
_TO_PANDAS = {
    "types_mapper": {
        pa.bool_(): pd.BooleanDtype(),
        pa.int16(): pd.Int16Dtype(),
        pa.int32(): pd.Int32Dtype(),
        pa.int64(): pd.Int64Dtype(),
        pa.uint64(): pd.UInt64Dtype(),
    }.get
}

# GDAL's fast FlatGeobuf reader hands over corrupt memory for a row with no geometry.
pyogrio.set_gdal_config_options({"OGR_FLATGEOBUF_STREAM_BASE_IMPL": "YES"})


@dataclass(frozen=True)
class Request:
    path: Path
    """The file as the user named it."""
    layer: str | None = None
    names: Collection[str] = ()
    """Columns that may be wanted, by which a table's header is told from its titles."""
    keep_key: bool = False
    """A GeoPackage's ``fid`` is a column even where it only counts the rows."""
    narrow: Callable[[Path], Any] = Path
    """It may cut a GeoParquet file down before it is read."""


def read_frame(request: Request) -> Any:
    """A GeoDataFrame, or a DataFrame where there is no geometry.

    ``attrs["from_table"]`` is set where the format has no place for a CRS.
    """
    path = request.path
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    with ExitStack() as stack:
        file = path
        try:
            # GDAL's remarks on single rows would be noise: such rows get a status of their own.
            stack.enter_context(warnings.catch_warnings(action="ignore"))
            if _kind(path) != ".vrt":
                stack.enter_context(_offline())
            if _kind(path) == ".zip":
                require_within(path, unpacked_size(path), _MOST_BYTES, "bytes unzipped", _SPLIT_IT)
                file = unzipped(path, Path(stack.enter_context(TemporaryDirectory())))
            return _read(file, request)
        except (*_FAULTS, csv.Error, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"Cannot read {path}: {_explained(error, file)}") from error


def is_mangled(path: Path) -> bool:
    """pyogrio takes a path for a URL, and loses a part of one with ``!`` or ``;`` in it."""
    return bool(vsi_path(os.fspath(path)) != os.fspath(path))


def with_index(frame: Any) -> Any:
    """With its rows counted from 0. An index of ids becomes a column."""
    names = frame.index.names
    return frame.reset_index(drop=not all(name is not None and name not in frame for name in names))


def _kind(file: Path) -> str:
    """Its extension or, for a folder of Parquet parts or of shapefiles, theirs."""
    held = {part.suffix.lower() for part in file.iterdir()} if file.is_dir() else set()
    own = Path(file.name.lower().removesuffix(".gz")).suffix
    return next((suffix for suffix in (".parquet", ".shp") if suffix in held), own)


def _read(file: Path, request: Request) -> Any:
    kind = _kind(file)
    if kind in PARQUET_SUFFIXES:
        return _parquet(file, request)
    if kind in (*_CSV, *_JSON, *_KML, *_SHEETS):  # These do not tell their rows beforehand.
        limit = _MOST_BYTES if kind in (*_CSV, *_JSON) else _MOST_XML_BYTES
        require_within(request.path, unpacked_size(file), limit, "bytes", _SPLIT_IT)
    dataset = "/vsigzip/" * (file.suffix.lower() == ".gz") + os.fspath(file)
    dataset = "/vsisubfile/0," * is_mangled(file) + dataset
    if kind in _SHEETS:
        return _spreadsheet(dataset, request)
    if kind in _CSV:
        return _csv(file, dataset, request)
    # Opening GeoJSON parses it all, and it has but one layer.
    options: dict[str, Any] = {"layer": None if kind in _JSON else _only_layer(dataset, request)}
    facts = pyogrio.read_info(dataset, **options)
    require_within(request.path, facts["features"], _MOST_ROWS, "rows", _SPLIT_IT)
    options |= _OPEN_OPTIONS.get(kind, {})
    key = "id" if kind in _JSON else facts["fid_column"]
    is_apart = bool(key) and key not in facts["fields"]
    frame = _with_gdal(dataset, options | {"fid_as_index": is_apart})
    if "geometry" in facts["fields"] and facts["geometry_type"]:  # The shapes have taken its place.
        hidden = pyogrio.read_dataframe(
            dataset, columns=["geometry"], read_geometry=False, **options
        )
        frame["geometry_input"] = hidden["geometry"].array
    if is_apart:
        is_kept = kind not in _JSON and (request.keep_key or key.rstrip("_") != "fid")
        frame = _with_primary_key(frame, key, is_kept)
    return _without_kml_looks(frame) if kind in _KML else frame


def _with_gdal(dataset: str, options: dict[str, Any]) -> Any:
    options = options | {"on_invalid": "fix"}
    exact = {"use_arrow": True, "arrow_to_pandas_kwargs": _TO_PANDAS}
    try:
        frame = pyogrio.read_dataframe(dataset, **options, **exact)
    except NotImplementedError:  # Curves, which only the slower reader turns into lines.
        shapes = pyogrio.read_dataframe(dataset, columns=[], **options).geometry
        table = pyogrio.read_dataframe(dataset, read_geometry=False, **options, **exact)
        frame = gpd.GeoDataFrame(table, geometry=shapes.values)
    for _, column in frame.items():  # Arrow hands over whatever bytes the file held.
        if isinstance(column.array, pd.arrays.ArrowStringArray):
            pa.array(column).validate(full=True)
    return frame


def _csv(file: Path, plain: str, request: Request) -> Any:
    dataset, options = csv_dataset(file, plain, request.names)
    frame = _with_gdal(dataset, options)
    if isinstance(frame, gpd.GeoDataFrame) and (crs := crs_beside(file)):
        frame = frame.set_crs(crs, allow_override=True)
    cells = pd.DataFrame(frame)[frame.isna().any(axis=1)]  # Spreadsheets leave empty rows behind,
    blank = cells.map(lambda cell: pd.isna(cell) or not str(cell).strip()).all(axis=1)
    unnamed = frame.filter(regex=r"^field_\d+$").isna().all()  # and empty columns.
    frame = frame.drop(index=blank.index[blank], columns=unnamed.index[unnamed])
    frame = frame.reset_index(drop=True)
    frame.attrs["from_table"] = True
    return frame


def _spreadsheet(dataset: str, request: Request) -> Any:
    """A sheet goes the way of a CSV file, with every cell as the text that is stored."""
    options = {"HEADERS": "DISABLE", "FIELD_TYPES": "STRING"}
    names = [str(name) for name, _ in pyogrio.list_layers(dataset)]
    chosen = [_named(request, names)] if request.layer else names
    sheets = {name: pyogrio.read_dataframe(dataset, layer=name, **options) for name in chosen}
    sheets = {name: sheet for name, sheet in sheets.items() if len(sheet)}
    wanted = {name.casefold() for name in request.names}
    fitting = [
        name
        for name, sheet in sheets.items()
        if wanted & {str(cell).strip().casefold() for cell in sheet[:50].to_numpy().ravel()}
    ]
    if not (name := _only(request, fitting or list(sheets), "sheets")):
        raise ValueError("it is empty")
    with TemporaryDirectory() as folder:
        sheets[name].to_csv(file := Path(folder, "sheet.csv"), header=False, index=False)
        return _read(file, replace(request, layer=None))


def _parquet(file: Path, request: Request) -> Any:
    source = request.narrow(file)
    if isinstance(source, Path):
        dataset = ds.dataset(source)
        require_within(request.path, dataset.count_rows(), _MOST_ROWS, "rows", _SPLIT_IT)
        if b"geo" not in (dataset.schema.metadata or {}):  # As DuckDB and Athena save extracts.
            return _plain_parquet(dataset.to_table().to_pandas(**_TO_PANDAS))
    frame = gpd.read_parquet(source, to_pandas_kwargs=_TO_PANDAS)
    return with_index(frame)


def _plain_parquet(table: Any) -> Any:
    table = with_index(table)
    if name := next((name for name in table if str(name).casefold() in GEOMETRY_HEADS), None):
        cells = table.pop(name).to_numpy(object, na_value=None)
        parse = (
            shapely.from_wkt if pd.api.types.infer_dtype(cells) == "string" else shapely.from_wkb
        )
        table = gpd.GeoDataFrame(table, geometry=parse(cells, on_invalid="fix"))
    table.attrs["from_table"] = True
    return table


@contextmanager
def _offline() -> Iterator[None]:
    """GDAL would fetch the schema that a GML file links to, or the CRS that GeoJSON does."""
    before = {name: pyogrio.get_gdal_config_option(name) for name in GDAL_OFFLINE}
    pyogrio.set_gdal_config_options(GDAL_OFFLINE)
    try:
        yield
    finally:
        pyogrio.set_gdal_config_options(before)


def _only_layer(dataset: str, request: Request) -> str | None:
    layers = {str(name): kind or "" for name, kind in pyogrio.list_layers(dataset)}
    if request.layer:
        return _named(request, list(layers))
    areas = [name for name, kind in layers.items() if "Polygon" in kind or "Unknown" in kind]
    tables = [name for name in layers if name != "layer_styles"]
    return _only(request, areas or [name for name in layers if layers[name]] or tables, "layers")


def _named(request: Request, names: list[str]) -> str:
    for name in sorted(names, key=lambda name: name != request.layer):
        if name.casefold() == str(request.layer).casefold():
            return name
    hint = suggest(str(request.layer), names)
    raise InputError(f"{request.path} has no layer '{request.layer}'. {hint}")


def _only(request: Request, names: list[str], what: str) -> str | None:
    if len(names) > 1:
        raise InputError(
            f"{request.path} has several {what}: {', '.join(names)}. "
            f'Name one, as in "{request.path}{LAYER_MARK}{names[0]}".'
        )
    return names[0] if names else None


def _with_primary_key(frame: Any, key: str, always: bool) -> Any:
    """Keep the features' own ids as a column, unless they merely count the rows."""
    values, frame = frame.index.to_numpy(np.int64), frame.reset_index(drop=True)
    counts_rows = (np.diff(values) == 1).all() and (values[:1] <= 1).all()
    if always or not counts_rows:
        frame.insert(0, key, values)
    return frame


def _without_kml_looks(frame: Any) -> Any:
    """GDAL adds a column for all that a placemark could hold, and renames a user's own id."""
    if "id2" in frame:
        frame = frame.rename(columns={"id": "placemark", "id2": "id"})
    unused = frame.filter(["Name", "description", "timestamp", "begin", "end"]).isna().all()
    return frame.drop(columns=[*_KML_LOOKS, *unused.index[unused]], errors="ignore")


def _explained(error: Exception, file: Path) -> str:
    text = str(error)
    if isinstance(error, UnicodeError) or any(word in text for word in ("UTF8", "Wrapping")):
        if _kind(file) == ".shp":
            return (
                "its text is not UTF-8, and it does not name its encoding. Put that, such as 1252 "
                f"for Western Europe, in a text file {file.stem}.cpg beside the .shp."
            )
        return "its text is not UTF-8. Save it again in that encoding; Excel calls it CSV UTF-8."
    if "SHAPE_RESTORE_SHX" in text:
        return "its .shx is missing. A shapefile needs its .shx, .dbf and .prj beside it."
    if file.suffix.lower() == ".xls":
        return "it is in Excel's old format. Save it as .xlsx."
    return f"{text.split(';')[0].rstrip('.')}. Copy it again, or save it as a GeoPackage."
