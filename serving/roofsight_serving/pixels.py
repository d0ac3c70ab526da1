"""The engine's job for a cube with no footprints: a class and a confidence for every roof pixel."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from roofsight_core.errors import GateError, InputError
from roofsight_core.limits import require_within
from roofsight_geo.class_raster import NO_DATA, write_class_raster
from roofsight_geo.rasters import Rasters
from roofsight_geo.spectra import SPECTRA, SpectraReader
from roofsight_serving.damage import DAMAGED, Damage
from roofsight_serving.engine import Execution, Piece, run_shards
from roofsight_serving.manifest import NOVELTY, PROBABILITIES, Manifest
from roofsight_serving.runtime import Arrays, Network

NO_ROOF, UNCLASSIFIED = "not a roof", "unclassified"
_TILE_PX = 256
"""Pieces are fixed tiles, so that no pixel's height depends on the shards."""
_MOST_PIXELS = 10**11
_ANSWERS = "answers"

Window = tuple[int, int, int, int]


@dataclass(frozen=True)
class PixelJob:
    rasters: Rasters
    manifest: Manifest

    @property
    def names(self) -> list[str]:
        (classes,) = self.manifest.classes.values()
        return [NO_ROOF, *classes, *([UNCLASSIFIED] if self.manifest.leaves_unclassified else [])]

    @contextmanager
    def open(self, network: Network) -> Iterator[Callable[[Window], list[Piece]]]:
        def split(shard: Window) -> list[Piece]:
            left, top, width, height = shard
            rows = range(top, top + height, _TILE_PX)
            windows = ((left, y, width, min(_TILE_PX, top + height - y)) for y in rows)
            return [partial(self._piece, reader, network, window) for window in windows]

        assert self.manifest.inputs.bands
        with closing(SpectraReader(self.rasters, self.manifest.inputs.bands, True)) as reader:
            yield split

    def _piece(self, reader: SpectraReader, network: Network, window: Window) -> Arrays:
        features, is_roof, is_known = reader.window(*window)
        outputs = network({SPECTRA: features})
        classes = outputs[PROBABILITIES].argmax(axis=1) + 1
        percent = np.rint(100 * outputs[PROBABILITIES].max(axis=1))
        if self.manifest.leaves_unclassified:
            classes[outputs[NOVELTY] > 1], percent[outputs[NOVELTY] > 1] = (
                len(self.names) - 1,
                NO_DATA,
            )
        answers = np.full((*is_roof.shape, 2), NO_DATA, np.uint8)
        answers[is_known, 0], answers[is_roof] = 0, np.column_stack([classes, percent])
        (left, top, width, height), damaged = window, np.full(window[3], -1)
        for west, north, east, south in list(reader.colours[0].damage.get(0, ())):
            if west < left + width and east > left:
                damaged[max(north - top, 0) : max(min(south - top, height), 0)] = 0
        return {_ANSWERS: answers, DAMAGED: damaged}


def classify_pixels(job: PixelJob, execution: Execution, out: Path) -> pd.DataFrame:
    """Write the class raster, on the cube's own grid, and count the pixels of each class."""
    (raster, *others), cube = job.rasters.main.rasters, job.rasters.cube
    rows = max((execution.shard_size or 0) // _TILE_PX, 1) * _TILE_PX
    if others or cube is None:
        raise InputError("A class raster has one grid. Give --cube one file, or a VRT of several.")
    require_within(raster.path, raster.width * raster.height, _MOST_PIXELS, "pixels", "Split it.")
    shards = [
        (left, top, min(_TILE_PX, raster.width - left), min(rows, raster.height - top))
        for top in range(0, raster.height, rows)
        for left in range(0, raster.width, _TILE_PX)
    ]
    damage = Damage(job.rasters, sum(shard[3] for shard in shards), "strip", execution.most_damage)
    counts, identity = np.zeros(NO_DATA + 1, np.int64), [job.manifest.hash, cube.whites, shards]

    def blocks() -> Iterator[tuple[int, int, Any]]:
        unit = ("pixels", lambda shard: shard[2] * shard[3])
        with closing(run_shards(job, shards, tuple, identity, execution, unit)) as done:
            for number, arrays in done:
                damage.add(arrays[DAMAGED])
                counts[:] += np.bincount(arrays[_ANSWERS][..., 0].ravel(), minlength=len(counts))
                yield *shards[number][:2], np.moveaxis(arrays[_ANSWERS], -1, 0)
        if not counts[:NO_DATA].any():
            raise GateError(
                f"{raster.path} holds no reflectance. Check its scale, or --white-level."
            )

    place = {name: getattr(raster, name) for name in ("crs", "transform", "width", "height")}
    written = write_class_raster(out, place, job.names, blocks(), ("class", "confidence (%)"))
    damage.report()
    table = pd.DataFrame({"class": job.names, "pixels": counts[: len(job.names)]})
    table.attrs["path"] = str(written)
    return table
