"""Grid LAS and LAZ point clouds into surface and terrain tiles, in bounded memory."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import laspy
import lazrs
import numpy as np
import rasterio
from affine import Affine
from pyproj import CRS

from roofsight_core.digests import data_digest
from roofsight_core.errors import GateError, InputError
from roofsight_core.files import atomic_folder, scratch_beside
from roofsight_core.progress import progress_bar
from roofsight_core.version import __version__
from roofsight_geo.crs import parse_crs
from roofsight_geo.height_units import metres_per_unit

_CHUNK = 1_000_000
_TILE_PX = 512
_GROUND, _BUILDING, _NOISE = 2, 6, (7, 18)
_VERTICAL_UNITS_KEY = 4099
_UNIT_CODES = {9001: "m", 9002: "ft", 9003: "us-ft"}


def grid_points(
    files: Sequence[str], assume_crs: str | None, units: str | None, cache: Path
) -> Path:
    """A folder with ``dsm`` and, if any point is classed as ground, ``dtm``: GeoTIFFs in metres.

    A surface cell holds its highest building point, or else its highest point that is not noise.
    """
    stamps = [(file, os.stat(file).st_size, os.stat(file).st_mtime_ns) for file in files]
    folder = cache / data_digest([stamps, assume_crs, units, __version__])[:20]
    if folder.exists():
        return folder
    headers = [_describe(file, assume_crs, units) for file in files]
    count, area = sum(each[2] for each in headers), sum(each[3] for each in headers)
    if count == 0:
        raise GateError(f"{files[0]} is empty: it holds no points.")
    cell_m = next((size for size in (0.5, 1.0) if count * size**2 >= area), 2.0)
    systems = list(dict.fromkeys(each[0] for each in headers))
    with (
        atomic_folder(folder) as draft,
        scratch_beside(draft / "layers") as layers,
        progress_bar("Gridding", count, "points") as bar,
    ):
        layers.mkdir()
        cells = [cell_m / crs.axis_info[0].unit_conversion_factor for crs in systems]
        for file, (crs, to_metres, *_) in zip(files, headers, strict=True):
            system = systems.index(crs)
            with _opened(file) as reader:
                for points in reader.chunk_iterator(_CHUNK):
                    _add(points, cells[system], to_metres, layers / str(system))
                    bar.update(len(points))
        for path in layers.iterdir():
            system, row, column = map(int, path.stem.split("_"))
            cell, span = cells[system], cells[system] * _TILE_PX
            transform = Affine(cell, 0, column * span, 0, -cell, -row * span)
            top, roof, ground = np.load(path)
            _write(
                draft / "dsm" / path.stem,
                np.where(np.isnan(roof), top, roof),
                systems[system],
                transform,
            )
            _write(draft / "dtm" / path.stem, ground, systems[system], transform)
    if not (folder / "dsm").exists():
        raise GateError(f"{files[0]} holds nothing but noise and withheld points.")
    return folder


@contextmanager
def _opened(file: str) -> Iterator[Any]:
    try:
        with laspy.open(file) as reader:
            yield reader
    except (laspy.LaspyException, lazrs.LazrsError, ValueError) as error:
        raise InputError(f"Cannot read {file} as a point cloud: {error}. Copy it again.") from error


def _describe(
    file: str, assume_crs: str | None, units: str | None
) -> tuple[CRS, float, int, float]:
    """The horizontal CRS, metres for each unit of height, the points, and their area in m²."""
    with _opened(file) as reader:
        header = reader.header
    crs = header.parse_crs() or (parse_crs(assume_crs) if assume_crs else None)
    if crs is None or not crs.is_projected:
        raise GateError(
            f"{file} has no projected CRS. Give it with --assume-crs, such as EPSG:32620."
        )
    keys = (key for vlr in header.vlrs.get("GeoKeyDirectoryVlr") for key in vlr.geo_keys)
    declared = next(
        (_UNIT_CODES.get(k.value_offset) for k in keys if k.id == _VERTICAL_UNITS_KEY), None
    )
    area = math.prod((header.maxs - header.mins)[:2] * crs.axis_info[0].unit_conversion_factor)
    return crs.to_2d(), metres_per_unit(units or declared, crs, file), header.point_count, area


def _add(points: Any, cell: float, to_metres: float, stem: Path) -> None:
    """Merge points into the tiles on disk, which keeps the memory to one chunk and one tile."""
    kind = np.asarray(points.classification)
    kept = np.flatnonzero(~np.isin(kind, _NOISE) & (np.asarray(points.withheld) == 0))
    position = np.floor(np.stack([-np.asarray(points.y), np.asarray(points.x)])[:, kept] / cell)
    tile, within = np.divmod(position.astype(np.int64), _TILE_PX)
    heights, kind = (np.asarray(points.z)[kept] * to_metres).astype(np.float32), kind[kept]
    key, cells = tile[0] * 2**31 + tile[1], within[0] * _TILE_PX + within[1]
    order = np.argsort(key, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(key[order])) + 1) if len(order) else ():
        path = stem.with_name("{}_{}_{}.npy".format(stem.name, *tile[:, rows[0]]))
        layers = (
            np.load(path) if path.exists() else np.full((3, _TILE_PX, _TILE_PX), np.nan, np.float32)
        )
        roofs, ground = rows[kind[rows] == _BUILDING], rows[kind[rows] == _GROUND]
        for layer, keep, chosen in zip(
            layers, (np.fmax, np.fmax, np.fmin), (rows, roofs, ground), strict=True
        ):
            keep.at(layer.reshape(-1), cells[chosen], heights[chosen])
        np.save(path, layers)


def _write(stem: Path, heights: Any, crs: CRS, transform: Any) -> None:
    if np.isnan(heights).all():
        return
    stem.parent.mkdir(exist_ok=True)
    shape = {"width": _TILE_PX, "height": _TILE_PX, "count": 1, "dtype": "float32"}
    place = {"crs": crs.to_wkt(), "transform": transform}
    with rasterio.open(
        stem.with_suffix(".tif"), "w", tiled=True, compress="zstd", **shape, **place
    ) as tile:
        tile.write(heights, 1)
