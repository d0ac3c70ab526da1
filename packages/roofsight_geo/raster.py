"""One raster file: its header, and its pixels as colour and validity."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from roofsight_core.errors import InputError
from roofsight_geo.access import from_raster
from roofsight_geo.crs import (
    LONLAT,
    Floats,
    crs_beside,
    is_earthbound,
    is_in_degrees,
    offsets_in_metres,
    parse_crs,
    reproject,
)
from roofsight_geo.soundness import is_cut_short, require_readable_size
from roofsight_geo.sources import is_pixels, is_url, without_secrets

_COLOURS, _INFRARED = ("red", "green", "blue"), "infrared"


@dataclass(frozen=True)
class Raster:
    path: str
    files: tuple[str, ...]
    """Every file that it is read from: sidecars, and the members of a VRT."""
    crs: str | None
    """None where the file is not tied to the ground."""
    transform: Any
    width: int
    height: int
    dtype: str
    band_count: int
    bands: tuple[int, ...]
    """Red, green and blue, or the one band of a palette. Empty where they cannot be told."""
    nodata: float | None
    mask: int | None
    """The alpha band's number, 0 for a mask band, None for neither."""
    block: tuple[int, int]
    overviews: tuple[int, ...]
    unit: str
    scale: float
    offset: float
    """The first band's own word on what its values mean."""
    palette: NDArray[np.uint8] | None = field(compare=False)
    is_cut_short: bool = False

    @property
    def is_eight_bit(self) -> bool:
        return self.dtype == "uint8" or self.palette is not None

    @property
    def meaning(self) -> str:
        """What its header, or a sidecar, says of the values."""
        return str((self.bands, self.mask, self.nodata, self.scale, self.offset, self.unit))

    @property
    def sources(self) -> list[str]:
        """Its own name first, then those of its other files."""
        return [self.path, *self.files[1:]]

    def lonlat(self, pixels: Floats) -> Floats:
        a, b, c, d, e, f = self.transform[:6]
        return reproject(pixels @ np.array([[a, d], [b, e]]) + (c, f), self.crs, LONLAT)

    def resolution_m(self) -> float:
        """The longer side of the middle pixel, on the ground."""
        if self.crs is None:
            return math.nan
        middle = np.array([self.width, self.height]) / 2
        points = self.lonlat(middle + np.array([[0, 0], [1, 0], [0, 1]]))
        return float(np.linalg.norm(offsets_in_metres(points[1:], points[0]), axis=1).max())


def read_header(path: str, assume_crs: str | None, bands: tuple[int, ...] | None) -> Raster:
    raster = from_raster([path], lambda: _header(path, assume_crs, bands))
    if is_pixels(path) and any(map(is_url, raster.files)):
        raise InputError(f"{path} points to a server. If you trust it, end its name in .vrt.")
    return raster


def _header(path: str, assume_crs: str | None, bands: tuple[int, ...] | None) -> Raster:
    with rasterio.open(path) as dataset:
        if dataset.count == 0:
            raise InputError(f"{path} holds no single image. Export the one wanted as a GeoTIFF.")
        require_readable_size(dataset, without_secrets(path))
        roles = dataset.colorinterp
        palette = _palette(dataset) if roles[0] == ColorInterp.palette else None
        chosen = (1,) if palette is not None else _colour_bands(dataset, bands)
        alpha = roles.index(ColorInterp.alpha) + 1 if ColorInterp.alpha in roles else None
        flags, (crs, sidecars) = dataset.mask_flag_enums[0], _ground_crs(dataset, path, assume_crs)
        has_mask_band = MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags
        raster = Raster(
            path=path,
            files=(*dataset.files, *sidecars),
            crs=crs,
            transform=dataset.transform,
            width=dataset.width,
            height=dataset.height,
            dtype=dataset.dtypes[0],
            band_count=dataset.count,
            bands=chosen,
            nodata=dataset.nodata,
            mask=0 if has_mask_band else None if alpha in chosen else alpha,
            block=dataset.block_shapes[0],
            overviews=tuple(dataset.overviews(1)),
            unit=dataset.units[0] or "",
            scale=dataset.scales[0],
            offset=dataset.offsets[0],
            palette=palette,
        )
        # These come last: after a read that fails, GDAL repeats its error to any question.
        if len(chosen) == 3 and raster.mask and _is_infrared(dataset, raster.mask):
            raster = replace(raster, mask=None)
        return replace(raster, is_cut_short=is_cut_short(dataset, path))


@contextmanager
def quiet_about_georeferencing() -> Iterator[None]:
    """The gate reports an unplaced raster in better words than rasterio's warning."""
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        yield


def read_pixels(
    dataset: Any, raster: Raster, window: Window, shrink: int = 1, average: bool = True
) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """Colour values (3, rows, columns), and which pixels hold data: None where all must."""
    shape = (math.ceil(window.height / shrink), math.ceil(window.width / shrink))
    resampling = Resampling.average if average and raster.palette is None else Resampling.nearest
    where = {"window": window, "out_shape": shape, "resampling": resampling}
    values = dataset.read(raster.bands, **where)
    tests = []
    if raster.mask is not None:
        mask = dataset.read(raster.mask, **where) if raster.mask else dataset.read_masks(1, **where)
        tests.append(mask > 0)
    if raster.nodata is not None:
        # One band at the nodata value is a deep shadow or a pure colour, not a gap.
        tests.append((values != np.array(raster.nodata).astype(_exact(values))).any(axis=0))
    if values.dtype.kind == "f":
        tests.append(np.isfinite(values).all(axis=0))
    if values.dtype.kind != "u" and len(values) == 3:  # No light is as dark as an undeclared -9999.
        tests.append((values.max(axis=0) > -999) & (values.min(axis=0) < 1e30))
    if raster.palette is not None:
        colours = np.moveaxis(raster.palette.take(values[0], axis=0, mode="clip"), -1, 0)
        values = colours[:3]
        tests.append(colours[3] > 0)
    return values, np.logical_and.reduce(tests) if tests else None


def _exact(values: NDArray[Any]) -> Any:
    """The type in which a nodata value equals the pixels that hold it."""
    return values.dtype if values.dtype.kind == "f" else np.result_type(values.dtype, np.float32)


def _ground_crs(dataset: Any, path: str, assume_crs: str | None) -> tuple[str | None, list[str]]:
    """The CRS, and the .prj that it is from if GDAL did not look there."""
    if dataset.transform.is_identity or dataset.transform.is_degenerate:
        return None, []
    stated, sidecars = dataset.crs, []
    if not stated and not is_url(path) and (stated := crs_beside(Path(path))):
        sidecars = [str(Path(path).with_suffix(".prj"))]
    crs = stated.to_wkt() if stated else None
    # Metres under a label of degrees are as good as no label.
    if crs and is_earthbound(crs) and not (is_in_degrees(crs) and abs(dataset.transform.f) > 91):
        return str(crs), sidecars
    return parse_crs(assume_crs).to_wkt() if assume_crs else None, []


def _colour_bands(dataset: Any, given: tuple[int, ...] | None) -> tuple[int, ...]:
    if given:
        return given if max(given) <= dataset.count else ()
    described = [_colour_named(text or "") for text in dataset.descriptions]
    declared = [_colour_named(role.name) for role in dataset.colorinterp]
    # Descriptions come first, since GDAL marks any three byte bands as RGB on its own.
    for names in (described, declared):
        if all(colour in names for colour in _COLOURS):
            return tuple(names.index(colour) + 1 for colour in _COLOURS)
        if _INFRARED in names[:3]:  # A false-colour picture.
            return ()
    return (1, 2, 3) if dataset.count in (3, 4) else ()


def _colour_named(text: str) -> str:
    """For a description such as "Red", "R", "B2 (blue)" or "Near infrared"."""
    words = re.findall(r"[a-z]+", text := text.lower())
    if {"nir", "ir", "infrared", "infra", "edge"} & set(words):
        return _INFRARED
    named = [colour for colour in _COLOURS if colour in words or text.strip() == colour[0]]
    return named[0] if len(named) == 1 and "coastal" not in words else ""


def _is_infrared(dataset: Any, band: int) -> bool:
    """GDAL marks any fourth band of bytes as alpha. A real one is all but flat where it shows."""
    if _colour_named(dataset.descriptions[band - 1] or "") == _INFRARED:
        return True
    varies = False
    for across, down in ((0.5, 0.5), (0.2, 0.3), (0.8, 0.2), (0.55, 0.85)):
        left, top = across * max(dataset.width - 64, 0), down * max(dataset.height - 64, 0)
        try:
            values = dataset.read(band, window=Window(int(left), int(top), 64, 64))
        except RasterioError:
            if is_url(dataset.name):
                raise
            continue  # The damage is reported where a building needs that block.
        if (shown := values[values > 0]).size:
            if np.mean(shown == shown.max()) >= 0.25:
                return False
            varies = True  # Or it is a feathered edge, which another window will show.
    return varies


def _palette(dataset: Any) -> NDArray[np.uint8]:
    entries = dataset.colormap(1)
    return np.array([entries[index] for index in range(len(entries))], np.uint8)
