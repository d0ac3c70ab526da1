"""One raster file: its header, and its pixels as colour and validity."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.errors import NotGeoreferencedWarning
from rasterio.windows import Window

from roofsight_core.errors import InputError
from roofsight_geo.access import from_raster
from roofsight_geo.crs import (
    LONLAT,
    Floats,
    is_earthbound,
    is_in_degrees,
    offsets_in_metres,
    parse_crs,
    reproject,
)

_COLOURS = ("red", "green", "blue")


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
    return from_raster([path], lambda: _header(path, assume_crs, bands))


def _header(path: str, assume_crs: str | None, bands: tuple[int, ...] | None) -> Raster:
    with rasterio.open(path) as dataset:
        if dataset.count == 0:
            raise InputError(f"{path} holds no single image. Export the one wanted as a GeoTIFF.")
        roles = dataset.colorinterp
        palette = _palette(dataset) if roles[0] == ColorInterp.palette else None
        chosen = (1,) if palette is not None else _colour_bands(dataset, bands)
        alpha = roles.index(ColorInterp.alpha) + 1 if ColorInterp.alpha in roles else None
        flags = dataset.mask_flag_enums[0]
        has_mask_band = MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags
        return Raster(
            path=path,
            files=tuple(dataset.files),
            crs=_ground_crs(dataset, assume_crs),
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
    if raster.palette is not None:
        colours = np.moveaxis(raster.palette.take(values[0], axis=0, mode="clip"), -1, 0)
        values = colours[:3]
        tests.append(colours[3] > 0)
    return values, np.logical_and.reduce(tests) if tests else None


def _exact(values: NDArray[Any]) -> Any:
    """The type in which a nodata value equals the pixels that hold it."""
    return values.dtype if values.dtype.kind == "f" else np.result_type(values.dtype, np.float32)


def _ground_crs(dataset: Any, assume_crs: str | None) -> str | None:
    if dataset.transform.is_identity or dataset.transform.is_degenerate:
        return None
    crs = dataset.crs.to_wkt() if dataset.crs else None
    # Metres under a label of degrees are as good as no label.
    if crs and is_earthbound(crs) and not (is_in_degrees(crs) and abs(dataset.transform.f) > 91):
        return str(crs)
    return parse_crs(assume_crs).to_wkt() if assume_crs else None


def _colour_bands(dataset: Any, given: tuple[int, ...] | None) -> tuple[int, ...]:
    if given:
        return given if max(given) <= dataset.count else ()
    described = [(text or "").strip().lower() for text in dataset.descriptions]
    # Descriptions come first, since GDAL marks any three byte bands as RGB on its own.
    for names in (described, [role.name for role in dataset.colorinterp]):
        if all(colour in names for colour in _COLOURS):
            return tuple(names.index(colour) + 1 for colour in _COLOURS)
    return (1, 2, 3) if dataset.count in (3, 4) else ()


def _palette(dataset: Any) -> NDArray[np.uint8]:
    entries = dataset.colormap(1)
    return np.array([entries[index] for index in range(len(entries))], np.uint8)
