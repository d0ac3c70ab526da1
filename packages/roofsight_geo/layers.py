"""A layer of buildings or of labels, and its columns however they were saved."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from roofsight_core.documents import suggest
from roofsight_core.errors import InputError
from roofsight_core.files import StrPath
from roofsight_geo.crs import LONLAT, is_earthbound, parse_crs
from roofsight_geo.labels import clean_text
from roofsight_geo.vector_files import LAYER_MARK, Request, read_frame

LayerSource: TypeAlias = StrPath | gpd.GeoDataFrame | pd.DataFrame

_ID = re.compile(r"(.*[^a-z])?(id|uid|uuid|ref|code)|building|objectid", re.IGNORECASE)
_CUT_AT = 10


@dataclass(frozen=True)
class Layer:
    name: str
    """What to call it in a message."""
    frame: gpd.GeoDataFrame
    """Its ``crs`` is None where the layer is not tied to the ground."""
    path: Path | None = None

    @property
    def attributes(self) -> list[str]:
        return [str(name) for name in self.frame.columns if self.frame[name].dtype != "geometry"]

    def find(self, name: str | None) -> str | None:
        """The column of that name, or else the only one in another letter case or cut short."""
        if name is None or name in self.frame.columns:
            return name
        full = _plain(name)
        cut = {full[:_CUT_AT].rstrip(), full.encode()[:_CUT_AT].decode(errors="ignore").rstrip()}
        alike = [column for column in self.frame.columns if _plain(column) == full]
        alike = alike or [column for column in self.frame.columns if _plain(column) in cut]
        return alike[0] if len(alike) == 1 else None

    def require_one(self, name: str) -> None:
        """A shapefile cuts two long names that start alike to roof_mater and roof_mat_1."""
        if (found := self.find(name)) and _plain(found) != _plain(name):
            twin = re.compile(re.escape(_plain(found)[: _CUT_AT - 2]) + r"_\d")
            if twins := [column for column in self.attributes if twin.fullmatch(_plain(column))]:
                raise InputError(
                    f"{self.name} has columns that were cut short, and '{name}' may be {found} or "
                    f"{' or '.join(twins)}. Save the original as a GeoPackage, or drop the others."
                )

    def column(self, name: str) -> Any:
        if (found := self.find(name)) is None:
            raise InputError(
                f"{self.name} has no column '{name}'. {suggest(name, self.attributes)}"
            )
        return self.frame[found]

    def text(self, name: str) -> Any:
        """A column as a Categorical of clean text. Only its distinct values pass through Python."""
        column = self.column(name)
        try:
            codes, values = pd.factorize(column)
        except TypeError:  # Lists, from free-form tags.
            codes, values = pd.factorize(column.map(str, na_action="ignore"))
        recoded, names = pd.factorize(np.array([clean_text(v) for v in values.tolist()], object))
        return pd.Categorical.from_codes(np.append(recoded, -1)[codes], pd.Index(names, object))

    def holds(self, name: str, *values: str) -> NDArray[np.bool_]:
        """Which rows have one of these lower-case values, in a column that may be absent."""
        if not self.find(name):
            return np.zeros(len(self.frame), bool)
        text = self.text(name)
        return np.asarray(text.isin([c for c in text.categories if c.casefold() in values]))

    def is_true(self, name: str) -> NDArray[np.bool_]:
        """A CSV holds a flag as text, and a shapefile as a number."""
        return self.holds(name, "true", "1")

    def id_columns(self) -> Iterable[str]:
        """The columns that are named like an id and tell all the rows apart."""
        for name in filter(_ID.fullmatch, self.attributes):
            column = self.frame[name].dropna()
            if len(column) > len(self.frame) / 2 and column.astype("string").is_unique:
                yield name


def read_layer(
    source: LayerSource,
    assume_crs: str | None = None,
    keep_key: bool = False,
    narrow: Callable[[Path], Any] = Path,
) -> Layer:
    """Read a vector file, ``FILE|layername=NAME`` or a GeoDataFrame, which is left untouched."""
    name, frame, path = _read(source, keep_key=keep_key, narrow=narrow)
    if not _has_geometry(frame):
        raise InputError(
            f"{name} has no geometry. Give a layer of polygons. A table needs a column of WKT, or "
            f"longitude and latitude; this one has: {', '.join(map(str, frame.columns[:20]))}."
        )
    return Layer(name, _grounded(frame, assume_crs), path)


def read_labels(source: LayerSource, assume_crs: str | None, names: Iterable[str | None]) -> Layer:
    """As ``read_layer``, or else a table, whose rows have no shapes. It may hold ``names``."""
    wanted = list(filter(None, names))
    name, frame, path = _read(source, keep_key=True, names=wanted)
    if "tags" in frame:  # OpenStreetMap's exports keep all tags in one column.
        tags = [each if isinstance(each, dict) else {} for each in frame["tags"]]
        keys = set().union(*tags).intersection(wanted).difference(frame.columns)
        frame = frame.assign(**{key: [each.get(key) for each in tags] for key in sorted(keys)})
    if not _has_geometry(frame):
        table = pd.DataFrame(frame).drop(columns="geometry", errors="ignore")
        frame = gpd.GeoDataFrame(table, geometry=gpd.GeoSeries([None] * len(table), table.index))
    return Layer(name, _grounded(frame, assume_crs), path)


def require_placed(layer: Layer) -> None:
    if layer.frame.empty:
        raise InputError(f"{layer.name} is empty: it holds no buildings. Check the file and layer.")
    if layer.frame.crs is None:
        raise InputError(f"{layer.name} has no usable CRS. Give it with --assume-crs.")


def files_of(*sources: object) -> list[Path]:
    """The files behind a command's inputs, which its output must not replace."""
    names = (os.fspath(s) for s in sources if isinstance(s, str | os.PathLike))
    return [Path(name.partition(LAYER_MARK)[0]).expanduser() for name in names]


def area_of(layer: Layer) -> Any:
    """All of a layer's polygons as one, in longitude and latitude."""
    if layer.frame.crs is not None:
        area = layer.frame.geometry.to_crs(LONLAT).force_2d().make_valid().union_all()
        if area.area > 0:
            return area
    raise InputError(f"The area {layer.name} needs polygons and a CRS.")


def _plain(name: object) -> str:
    return (clean_text(name) or "").casefold()


def _read(source: LayerSource, **how: Any) -> tuple[str, Any, Path | None]:
    if isinstance(source, gpd.GeoSeries):
        source = source.to_frame(source.name or "geometry")
    if isinstance(source, pd.DataFrame):
        if (twice := source.columns[source.columns.duplicated()]).size:
            raise InputError(f"The {type(source).__name__} has two columns named '{twice[0]}'.")
        return f"the {type(source).__name__}", source, None
    name, (path,) = os.fspath(source), files_of(source)
    return name, read_frame(Request(path, name.partition(LAYER_MARK)[2] or None, **how)), path


def _has_geometry(frame: Any) -> bool:
    return isinstance(frame, gpd.GeoDataFrame) and frame.active_geometry_name is not None


def _grounded(frame: Any, assume_crs: str | None) -> Any:
    """Give the frame the first system in which its coordinates are possible."""
    corners = shapely.bounds(np.asarray(frame.geometry.values))[:, :2]
    corners = np.abs(corners[np.isfinite(corners).all(axis=1)])
    could_be_degrees = not len(corners) or (np.median(corners, axis=0) <= (360, 90)).all()
    assumed = [parse_crs(assume_crs)] if assume_crs else []
    if frame.attrs.pop("from_table", False):  # A projected CRS was meant for some other input.
        assumed = sorted([*assumed, parse_crs(LONLAT)], key=lambda crs: not crs.is_geographic)
    # GeoJSON claims degrees when it names no system, even if it holds metres.
    for crs in (frame.crs, *assumed):
        if crs is not None and is_earthbound(crs) and (could_be_degrees or not crs.is_geographic):
            return frame if crs is frame.crs else frame.set_crs(crs, allow_override=True)
    return frame.set_crs(None, allow_override=True)
