"""Open an inventory or a survey, and read what its columns say of the buildings."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from roofsight_core.errors import InputError
from roofsight_geo.attaching import is_table, on_footprints
from roofsight_geo.crs import Floats
from roofsight_geo.inventory import MATCH, OUTLINE_SCORE, SEEN, STATUS, UNJUDGED
from roofsight_geo.layers import Layer, LayerSource, read_labels, read_layer, require_placed
from roofsight_geo.sites import Sites, locate

UNCERTAIN, UNFAMILIAR = "uncertain", "unfamiliar"
THOUSANDS = r"[1-9]\d{0,2},\d{3}"
"""A number whose comma may as well set off thousands as decimals."""
_TRUE_AREA = "roof_area_m2"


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

    def exactly(self, name: str) -> str | None:
        """As ``find``, for a name with an ending: cut short, that would be another column's."""
        found = self.find(name)
        return found if found and len(found.strip()) == len(name) else None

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

    @property
    def absent(self) -> NDArray[np.bool_]:
        """Footprints on which a segmenter, or a later survey, found no building."""
        return self.missing | self.holds("change", "gone")

    def has_status(self, *statuses: str) -> NDArray[np.bool_]:
        return self.holds(STATUS, *statuses)

    @property
    def seen(self) -> NDArray[np.bool_]:
        return self.is_true(SEEN)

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
        return next(iter(self.id_columns()), None)


def open_buildings(
    source: LayerSource, assume_crs: str | None = None, id_column: str | None = None
) -> Buildings:
    require_placed(layer := read_layer(source, assume_crs, keep_key=id_column == "fid"))
    return Buildings(layer.name, layer.frame, layer.path)


def open_checks(
    source: LayerSource, inventory: Buildings, id_column: str | None, assume_crs: str | None
) -> Buildings:
    """What people saw of an inventory's buildings. A table takes their outlines, by its ids."""
    layer = read_labels(source, assume_crs, [id_column, *inventory.attributes])
    require_placed(
        layer := on_footprints(layer, inventory, id_column) if is_table(layer) else layer
    )
    return Buildings(layer.name, layer.frame, layer.path)


def words(texts: Any, codes: Any) -> Any:
    """``texts[codes]`` as a compact column of strings, blank where the code is -1."""
    return pd.array(list(texts), dtype="string[pyarrow]").take(codes, allow_fill=True)
