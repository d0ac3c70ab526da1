"""Many rasters as one picture of the ground."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any

import numpy as np
import shapely

from roofsight_core.files import StrPath, as_list
from roofsight_core.threads import WAITING_THREADS, ahead
from roofsight_geo.access import DamagedRaster
from roofsight_geo.crs import LONLAT, Floats, Ints, is_in_degrees, reproject, unwrap
from roofsight_geo.radiometry import white_levels
from roofsight_geo.raster import Raster, quiet_about_georeferencing, read_header
from roofsight_geo.sources import RASTER_SUFFIXES, find_rasters, is_url, without_secrets

_ALIGNED_PX = 0.05
_RING = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]], float)
_OUTLINE = np.concatenate(
    [np.linspace(_RING[i], _RING[i + 1], 8, endpoint=False) for i in range(4)]
)


@dataclass(frozen=True)
class Lattice:
    """A pixel grid that tiles share, so that they are stitched before any resampling."""

    crs: str
    transform: Any

    def pixels(self, lonlat: Floats, near: Floats) -> Floats:
        """Pixel positions of points (n, k, 2) that lie on rasters at longitudes ``near`` (n)."""
        points = reproject(lonlat, LONLAT, self.crs)
        if is_in_degrees(self.crs):
            points = unwrap(points, near[:, None])
        a, b, c, d, e, f = self.transform[:6]
        return np.asarray((points - (c, f)) @ np.linalg.inv([[a, d], [b, e]]))


@dataclass(frozen=True)
class Layout:
    lattices: list[Lattice]
    lattice_of: Ints
    corner: Ints
    """Each raster's first column and row on its lattice."""
    size: Ints
    outlines: Any
    """Each raster's edge in longitude and latitude."""

    @cached_property
    def boxes(self) -> Any:
        """A tree of the rasters' bounds, and of the same a turn to the west and to the east."""
        west, south, east, north = shapely.bounds(self.outlines).T
        # They are only a filter, so they get slack for edges that curve in degrees.
        slack = 0.01 * np.maximum(east - west, north - south) + 1e-5
        turns = np.array([[0.0], [-360.0], [360.0]])
        boxes = shapely.box(
            west + turns - slack, south - slack, east + turns + slack, north + slack
        )
        return shapely.STRtree(boxes.ravel())

    @cached_property
    def overlapped(self) -> Any:
        """Which rasters share pixels with another on their lattice."""
        boxes = shapely.box(*(self.corner + 0.25).T, *(self.corner + self.size - 0.25).T)
        result = np.zeros(len(boxes), bool)
        for own in groups_of(self.lattice_of):
            if len(own) > 1:
                i, j = shapely.STRtree(boxes[own]).query(boxes[own])
                result[own[i[i != j]]] = True
        return result


@dataclass(frozen=True)
class Mosaic:
    """Rasters in order of priority: where they overlap, a later one is preferred."""

    rasters: tuple[Raster, ...]
    white_level: float | None = None
    unreadable: tuple[str, ...] = ()
    """Files that were left out, since not even their place can be read."""

    @property
    def files(self) -> list[str]:
        return [file for raster in self.rasters for file in raster.files]

    @cached_property
    def names(self) -> list[str]:
        """File names, with just enough folders to tell them apart, and no URL's credentials."""
        parts = [PurePath(without_secrets(raster.path)).parts for raster in self.rasters]
        depth = 1
        while len({path[-depth:] for path in parts}) < len(set(parts)):
            depth += 1
        return ["/".join(path[-depth:]) for path in parts]

    @cached_property
    def layout(self) -> Layout:
        return _lay_out(self.rasters)

    @cached_property
    def middle_x(self) -> Floats:
        """Each raster's middle, in its own coordinates."""
        return np.array([r.transform.c + r.transform.a * r.width / 2 for r in self.rasters])

    def whites(self, trained: Mapping[str, float]) -> list[float]:
        if self.white_level:
            return [255.0 if r.is_eight_bit else self.white_level for r in self.rasters]
        return white_levels(self.rasters, trained)


def open_mosaic(
    sources: StrPath | Sequence[StrPath],
    assume_crs: str | None = None,
    bands: Sequence[int] | None = None,
    white_level: float | None = None,
    suffixes: Set[str] = RASTER_SUFFIXES,
    forgiving: bool = False,
) -> Mosaic:
    """Read the headers of every raster named. The gates then say whether they are usable.

    If ``forgiving``, a damaged file among sound ones is left out and listed as unreadable.
    """
    paths = find_rasters(as_list(sources), suffixes)

    def header(path: str) -> Raster | DamagedRaster:
        try:
            raster = read_header(path, assume_crs, tuple(bands) if bands else None)
        except DamagedRaster as error:
            return error
        if raster.is_cut_short and not forgiving:
            return DamagedRaster(
                f"{path} is truncated: it ends before its pixels do. Copy it again."
            )
        return raster

    with quiet_about_georeferencing():
        found = list(ahead(header, paths, WAITING_THREADS if any(map(is_url, paths)) else None))
    rasters = tuple(each for each in found if isinstance(each, Raster))
    errors = {p: e for p, e in zip(paths, found, strict=True) if isinstance(e, DamagedRaster)}
    if errors and not (forgiving and rasters):
        raise next(iter(errors.values()))
    return Mosaic(rasters, white_level, tuple(errors))


def groups_of(keys: Ints) -> list[Ints]:
    """The positions that hold each value."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def _lay_out(rasters: Sequence[Raster]) -> Layout:
    lattices: list[Lattice] = []
    by_phase: dict[tuple[Any, ...], list[int]] = {}
    first_of_kind: dict[tuple[Any, ...], Any] = {}
    lattice_of, corners, outlines = [], [], []
    for raster in rasters:
        transform, size = raster.transform, (raster.width, raster.height)
        step = abs(transform.determinant) ** 0.5
        shape = tuple(round(transform[i] / step, 4) + 0.0 for i in (0, 1, 3, 4))
        # At the antimeridian, a tile's neighbour is a whole turn away on any grid in degrees.
        kind = (raster.crs, f"{step:.4g}", shape, -180.001 < transform.c < -179.999)
        # The phase only shortens the search: thousands of unaligned tiles must not be quadratic.
        position = ~first_of_kind.setdefault(kind, transform) @ (transform.c, transform.f)
        phase = tuple(round(value * 8) % 8 for value in position)
        known = by_phase.setdefault((*kind, *phase), [])
        for index in known[::-1][:16]:
            if (corner := _corner_on(lattices[index], raster)) is not None:
                break
        else:
            index, corner = len(lattices), (0, 0)
            known.append(index)
            lattices.append(Lattice(str(raster.crs), transform))
        lattice_of.append(index)
        corners.append(corner)
        ring = raster.lonlat(_OUTLINE * size)
        ring = ring[np.isfinite(ring).all(axis=1)]
        outlines.append(shapely.Polygon(unwrap(ring, ring[0, 0]) if len(ring) > 2 else None))
    sizes = np.array([(raster.width, raster.height) for raster in rasters])
    return Layout(lattices, np.array(lattice_of), np.array(corners), sizes, np.array(outlines))


def _corner_on(lattice: Lattice, raster: Raster) -> tuple[int, int] | None:
    """Where the raster starts on the lattice, or None if its pixels are not the lattice's."""
    relative = ~lattice.transform @ raster.transform
    left, top = round(relative.c), round(relative.f)
    for x, y in ((0, 0), (raster.width, 0), (0, raster.height)):
        column, row = relative @ (x, y)
        if max(abs(column - left - x), abs(row - top - y)) > _ALIGNED_PX:
            return None
    return left, top
