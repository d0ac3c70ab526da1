"""Read a layer of buildings, with its columns as they were saved."""

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from roofsight_core.documents import suggest
from roofsight_core.errors import InputError
from roofsight_core.files import StrPath
from roofsight_geo.crs import LONLAT, is_earthbound, parse_crs

LayerSource: TypeAlias = StrPath | gpd.GeoDataFrame

PARQUET_SUFFIXES = (".parquet", ".geoparquet")
_LAYER_MARK = "|layername="  # As QGIS writes it.
_GEOMETRY_HEADS = "geometry,geom,wkt,the_geom,wkt_geom"
_OPEN_OPTIONS: dict[str, dict[str, str]] = {
    ".csv": {
        "GEOM_POSSIBLE_NAMES": _GEOMETRY_HEADS,
        "KEEP_GEOM_COLUMNS": "NO",
        "EMPTY_STRING_AS_NULL": "YES",
    },
    ".geojson": {"DATE_AS_STRING": "YES"},
    ".json": {"DATE_AS_STRING": "YES"},
}
# pandas would turn whole numbers with a blank among them into floats, and round long ids.
_NULLABLE = {
    pa.bool_(): pd.BooleanDtype(),
    pa.int16(): pd.Int16Dtype(),
    pa.int32(): pd.Int32Dtype(),
    pa.int64(): pd.Int64Dtype(),
    pa.uint64(): pd.UInt64Dtype(),
}

# GDAL's fast FlatGeobuf reader hands over corrupt memory for a row with no geometry.
pyogrio.set_gdal_config_options({"OGR_FLATGEOBUF_STREAM_BASE_IMPL": "YES"})


@dataclass(frozen=True)
class Layer:
    name: str
    """What to call it in a message."""
    frame: gpd.GeoDataFrame
    """Its ``crs`` is None where the layer is not tied to the ground."""
    path: Path | None = None

    def find(self, name: str | None) -> str | None:
        """The column of that name, or else the only one in another letter case or cut short."""
        if name is None or name in self.frame.columns:
            return name
        wanted = {name.casefold(), name.casefold()[:10]}  # A shapefile cuts names short.
        alike = [c for c in self.frame.columns if str(c).strip().casefold() in wanted]
        return alike[0] if len(alike) == 1 else None

    def column(self, name: str) -> Any:
        if (found := self.find(name)) is None:
            others = [str(c) for c in self.frame.columns if c != self.frame.geometry.name]
            raise InputError(f"{self.name} has no column '{name}'. {suggest(name, others)}")
        return self.frame[found]


def read_layer(
    source: LayerSource,
    assume_crs: str | None = None,
    keep_key: bool = False,
    narrow: Callable[[Path], Any] = Path,
) -> Layer:
    """Read a vector file, ``FILE|layername=NAME`` or a GeoDataFrame, which is left untouched.

    With ``keep_key``, a GeoPackage's ``fid`` is a column even where it only counts the rows.
    ``narrow`` may cut a GeoParquet file down before it is read.
    """
    path: Path | None = None
    if isinstance(source, pd.DataFrame):
        name, frame = "the GeoDataFrame", source
    else:
        name = os.fspath(source)
        file, _, layer = name.partition(_LAYER_MARK)
        path = Path(file).expanduser()
        frame = _read_file(path, layer or None, keep_key, narrow)
    if not isinstance(frame, gpd.GeoDataFrame) or frame.active_geometry_name is None:
        raise InputError(
            f"{name} has no geometry. Give a layer of building polygons; "
            "a CSV needs a column named geometry or WKT, with its header on the first line."
        )
    is_csv = path is not None and path.suffix.lower() == ".csv"
    return Layer(name, _grounded(frame, assume_crs, LONLAT if is_csv else None), path)


def _read_file(path: Path, layer: str | None, keep_key: bool, narrow: Callable[[Path], Any]) -> Any:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    suffix = path.suffix.lower()
    pandas_options = {"types_mapper": _NULLABLE.get}
    try:
        if suffix in PARQUET_SUFFIXES:
            return gpd.read_parquet(narrow(path), to_pandas_kwargs=pandas_options)
        layer = layer or _only_layer(path)
        options = {"layer": layer, "on_invalid": "fix", **_OPEN_OPTIONS.get(suffix, {})}
        exact = {"use_arrow": True, "fid_as_index": True, "arrow_to_pandas_kwargs": pandas_options}
        # GDAL's remarks on single rows would be noise: such rows get a status of their own.
        with warnings.catch_warnings(action="ignore"):
            try:
                frame = pyogrio.read_dataframe(path, **options, **exact)
            except NotImplementedError:  # Curves, which only the slower reader turns into lines.
                shapes = pyogrio.read_dataframe(path, columns=[], **options).geometry
                table = pyogrio.read_dataframe(path, read_geometry=False, **options, **exact)
                frame = gpd.GeoDataFrame(table, geometry=shapes.values)
        frame = _with_primary_key(frame, path, layer, keep_key)
        if suffix == ".csv":  # Spreadsheets leave empty rows behind.
            cells = pd.DataFrame(frame)[frame.isna().any(axis=1)]
            blank = cells.map(lambda cell: pd.isna(cell) or not str(cell).strip()).all(axis=1)
            return frame.drop(blank.index[blank]).reset_index(drop=True)
        return frame
    except (DataSourceError, DataLayerError, OSError, ValueError, pa.ArrowException) as error:
        is_text = isinstance(error, UnicodeError) or "UTF8" in str(error).replace("-", "").upper()
        cause = "its text is not UTF-8" if is_text else str(error).split(";")[0].rstrip(".")
        raise InputError(
            f"Cannot read {path} as a layer of buildings: {cause}. "
            "Save it again, as a GeoPackage or with the UTF-8 encoding."
        ) from error


def _only_layer(path: Path) -> str | None:
    layers = [(str(name), kind) for name, kind in pyogrio.list_layers(path) if kind]
    areas = [name for name, kind in layers if "Polygon" in kind or "Unknown" in kind]
    names = areas or [name for name, _ in layers]
    if len(names) > 1:
        raise InputError(
            f"{path} has several layers: {', '.join(names)}. "
            f'Name one, as in "{path}{_LAYER_MARK}{names[0]}".'
        )
    return names[0] if names else None


def _with_primary_key(frame: Any, path: Path, layer: str | None, always: bool) -> Any:
    """Keep the features' own ids as a column, unless they merely count the rows."""
    values, suffix = frame.index.to_numpy(np.int64), path.suffix.lower()
    frame = frame.reset_index(drop=True)
    counts_rows = (np.diff(values) == 1).all() and (values[:1] <= 1).all()
    if suffix in (".geojson", ".json"):
        key = "" if counts_rows else "id"
    else:
        key = "" if suffix == ".csv" else pyogrio.read_info(path, layer=layer)["fid_column"]
    if key and key not in frame.columns and (always or not counts_rows or key.rstrip("_") != "fid"):
        frame.insert(0, key, values)
    return frame


def _grounded(frame: Any, assume_crs: str | None, last_resort: str | None) -> Any:
    """Give the frame the first system in which its coordinates are possible."""
    corners = shapely.bounds(np.asarray(frame.geometry.values))[:, :2]
    corners = np.abs(corners[np.isfinite(corners).all(axis=1)])
    could_be_degrees = not len(corners) or (np.median(corners, axis=0) <= (360, 90)).all()
    # GeoJSON claims degrees when it names no system, even if it holds metres.
    for crs in (frame.crs, *(parse_crs(text) for text in (assume_crs, last_resort) if text)):
        if crs is not None and is_earthbound(crs) and (could_be_degrees or not crs.is_geographic):
            return frame if crs is frame.crs else frame.set_crs(crs, allow_override=True)
    return frame.set_crs(None, allow_override=True)


def area_of(layer: Layer) -> Any:
    """All of a layer's polygons as one, in longitude and latitude."""
    if layer.frame.crs is not None:
        area = layer.frame.geometry.to_crs(LONLAT).force_2d().make_valid().union_all()
        if area.area > 0:
            return area
    raise InputError(f"The area {layer.name} needs polygons and a CRS.")
