"""Open an inventory or a survey, and read its columns however they were saved."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roofsight_core.errors import InputError
from roofsight_geo.crs import Floats
from roofsight_geo.inventory import MATCH, OUTLINE_SCORE, SEEN, STATUS, UNJUDGED
from roofsight_geo.labels import clean_text
from roofsight_geo.layers import Layer, LayerSource, read_layer
from roofsight_geo.sites import Sites, locate

UNCERTAIN, UNFAMILIAR = "uncertain", "unfamiliar"
THOUSANDS = r"[1-9]\d{0,2},\d{3}"
"""A number whose comma may as well set off thousands as decimals."""
_TRUE_AREA = "roof_area_m2"
_ID = re.compile(r"(.*[^a-z])?(id|uid|uuid|ref|code)|building|objectid", re.IGNORECASE)


@dataclass(frozen=True)
class Buildings(Layer):
    @cached_property
    def sites(self) -> Sites:
        sites = locate(self.frame.geometry)
        if not sites.placed.any():
            raise InputError(f"{self.name} has no usable geometry. Check the file and its CRS.")
        return sites

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def attributes(self) -> list[str]:
        return [str(name) for name in self.frame.columns if self.frame[name].dtype != "geometry"]

    def exactly(self, name: str) -> str | None:
        """As ``find``, for a name with an ending: cut short, that would be another column's."""
        found = self.find(name)
        return found if found and len(found.strip()) == len(name) else None

    def text(self, name: str) -> Any:
        """A column as a Categorical of clean text. Only its distinct values pass through Python."""
        column = self.column(name)
        try:
            codes, values = pd.factorize(column)
        except TypeError:  # Lists, from free-form tags.
            codes, values = pd.factorize(column.map(str, na_action="ignore"))
        recoded, names = pd.factorize(np.array([clean_text(v) for v in values.tolist()], object))
        return pd.Categorical.from_codes(np.append(recoded, -1)[codes], pd.Index(names, object))

    def numbers(self, name: str) -> Floats:
        """A column as floats. A CSV holds them as text, perhaps with decimal commas."""
        column = self.column(name)
        if not pd.api.types.is_numeric_dtype(column):
            text = column.astype("string").str.strip().replace("", None)
            commas = text[text.str.contains(",", regex=False, na=False)]
            if not commas.str.fullmatch(THOUSANDS).all():
                text = text.str.replace(",", ".")
            column = pd.to_numeric(text, errors="coerce")
            if (bad := np.flatnonzero(column.isna() & text.notna())).size:
                raise InputError(
                    f"{self.name}, row {bad[0] + 1}: '{self.column(name).iloc[bad[0]]}' in "
                    f"'{name}' is not plainly a number. Write it as 1234.5, or leave it out."
                )
        return np.asarray(column.to_numpy(float, na_value=np.nan))

    def holds(self, name: str, *values: str) -> NDArray[np.bool_]:
        """Which rows have one of these lower-case values, in a column that may be absent."""
        if not self.find(name):
            return np.zeros(len(self), bool)
        text = self.text(name)
        return np.asarray(text.isin([c for c in text.categories if c.casefold() in values]))

    @property
    def absent(self) -> NDArray[np.bool_]:
        """Footprints on which a segmenter, or a later survey, found no building."""
        return self.missing | self.holds("change", "gone")

    def has_status(self, *statuses: str) -> NDArray[np.bool_]:
        return self.holds(STATUS, *statuses)

    @property
    def seen(self) -> NDArray[np.bool_]:
        return self.holds(SEEN, "true", "1")

    @property
    def segmented(self) -> bool:
        """A model found the outlines, and will have missed some and made some up."""
        return bool(self.find(OUTLINE_SCORE))

    @property
    def missing(self) -> NDArray[np.bool_]:
        """The footprints on which such a model saw no building."""
        return self.holds(MATCH, "missing")

    @property
    def unseen(self) -> NDArray[np.bool_]:
        return self.has_status(*UNJUDGED) & ~self.missing

    @property
    def roof_area_m2(self) -> Floats:
        """Along the slope where heights measured that, else in plan."""
        if not self.find(_TRUE_AREA):
            return self.sites.area_m2
        measured = self.numbers(_TRUE_AREA)
        return np.where(np.isfinite(measured), measured, self.sites.area_m2)

    def id_column(self) -> str | None:
        """The first column that is named like an id and tells all the rows apart."""
        for name in filter(_ID.fullmatch, self.attributes):
            column = self.frame[name].dropna()
            if len(column) > len(self) / 2 and column.astype("string").is_unique:
                return name
        return None


def open_buildings(source: LayerSource, assume_crs: str | None = None) -> Buildings:
    layer = read_layer(source, assume_crs)
    if layer.frame.empty:
        raise InputError(f"{layer.name} is empty. Check the file and its layer.")
    if layer.frame.crs is None:
        raise InputError(f"{layer.name} has no usable CRS. Give it with --assume-crs.")
    return Buildings(layer.name, layer.frame, layer.path)


def words(texts: Any, codes: Any) -> Any:
    """``texts[codes]`` as a compact column of strings, blank where the code is -1."""
    return pd.array(list(texts), dtype="string[pyarrow]").take(codes, allow_fill=True)


def files_of(*sources: object) -> list[Path]:
    """The files behind a command's inputs, which its output must not replace."""
    paths = (os.fspath(s) for s in sources if isinstance(s, str | os.PathLike))
    return [Path(path.partition("|")[0]).expanduser() for path in paths]
