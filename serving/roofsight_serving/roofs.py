"""The engine's job for footprints: cut each one, judge it and measure it."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import shapely

from roofsight_core.progress import counted, note
from roofsight_core.threads import slices
from roofsight_geo import inventory
from roofsight_geo.crs import Ints
from roofsight_geo.cutter import LEAST_SEEN
from roofsight_geo.footprints import Footprints
from roofsight_geo.grid import block_names
from roofsight_geo.rasters import Rasters
from roofsight_geo.reading import HAS_HEIGHTS, Chips, Reader, cheapest_order
from roofsight_geo.roof_form import MEASURES
from roofsight_geo.spectra import SPECTRA, Bands, SpectraReader
from roofsight_geo.views import View
from roofsight_serving.damage import DAMAGED, Damage
from roofsight_serving.engine import Execution, Piece, run_shards
from roofsight_serving.fitting import whites_for
from roofsight_serving.manifest import NOVELTY, PROBABILITIES, Manifest
from roofsight_serving.runtime import Arrays, Network

SHARD_BUILDINGS = 1024
SEEN = "seen"
_RASTER, _MEASURES = "raster", "measures"
_LEAST_IN_PIECE = 32


@dataclass(frozen=True)
class RoofJob:
    rasters: Rasters
    views: Sequence[View] = ()
    whites: Sequence[float] = ()
    bands: Bands | None = None
    """With these, a roof is judged by the mean answer for its pixels in a cube."""
    forgiving: bool = True

    @contextmanager
    def open(self, network: Network | None) -> Iterator[Callable[[Footprints], list[Piece]]]:
        if self.bands and network:
            with closing(SpectraReader(self.rasters, self.bands, self.forgiving)) as spectra:
                yield partial(_by_pixels, spectra, network)
            return
        batch = network.batch if network else 1
        size = max(_LEAST_IN_PIECE // batch, 1) * batch

        def piece(cut: Callable[[Ints], Chips], shard: Footprints, rows: Ints) -> Arrays:
            arrays = self._judged(cut(rows), network)
            return arrays | {DAMAGED: reader.damage_under(shard[rows])}

        def split(shard: Footprints) -> list[Piece]:
            cut, rows = reader.cutter(shard, self.views), np.arange(len(shard))
            return [partial(piece, cut, shard, rows[each]) for each in slices(len(rows), size)]

        with closing(Reader(self.rasters, self.whites, self.forgiving)) as reader:
            yield split

    def _judged(self, chips: Chips, network: Network | None) -> Arrays:
        judged = chips.seen >= LEAST_SEEN
        arrays: Arrays = {SEEN: chips.seen, _RASTER: np.where(judged, chips.raster, -1)}
        if network:
            inputs = chips.inputs
            answers = network(inputs if judged.all() else {n: a[judged] for n, a in inputs.items()})
            for name in answers:
                arrays[name] = np.full((len(judged), *answers[name].shape[1:]), np.nan, np.float32)
                arrays[name][judged] = answers[name]
        if HAS_HEIGHTS in chips.inputs:
            arrays[HAS_HEIGHTS] = chips.inputs[HAS_HEIGHTS]
        if chips.heights:
            measured = chips.heights.seen >= LEAST_SEEN
            arrays[_MEASURES] = np.where(measured[:, None], chips.heights.measures, np.nan)
        return arrays


def roof_job(manifest: Manifest, rasters: Rasters) -> RoofJob:
    inputs = manifest.inputs
    return RoofJob(rasters, inputs.views, whites_for(inputs, rasters), inputs.bands)


def _by_pixels(reader: SpectraReader, network: Network, shard: Footprints) -> list[Piece]:
    pixels_of = reader.under(shard)

    def piece(rows: Ints) -> Arrays:
        roofs = [pixels_of(row) for row in rows]
        counts = np.array([len(roof.features) for roof in roofs])
        # A footprint that the mask takes whole shows no roof to judge.
        seen = np.where(counts > 0, [roof.seen for roof in roofs], 0)
        judged = seen >= LEAST_SEEN
        arrays = {SEEN: seen, _RASTER: np.where(judged, [roof.raster for roof in roofs], -1)}
        answers = network({SPECTRA: np.concatenate([roof.features for roof in roofs])})
        answers[NOVELTY] = 2.0 * (answers[NOVELTY] > 1)  # Its mean passes 1 where most pixels do.
        for name, values in answers.items():
            arrays[name] = np.full((len(rows), *values.shape[1:]), np.nan, np.float32)
            for index, own in enumerate(np.split(values, counts.cumsum()[:-1])):
                arrays[name][index] = own.mean(axis=0) if judged[index] else np.nan
        return arrays | {DAMAGED: reader.damage_under(shard[rows])}

    rows = np.arange(len(shard))
    return [partial(piece, rows[each]) for each in slices(len(rows), 2 * _LEAST_IN_PIECE)]


def survey(job: RoofJob, footprints: Footprints, model: str, execution: Execution) -> Arrays:
    """The job's arrays, with a row for each footprint. Those off the rasters hold -1 or NaN."""
    job = replace(job, forgiving=execution.most_damage is not None)
    order, count = cheapest_order(job.rasters, footprints), len(footprints)
    shards = [order[rows] for rows in slices(len(order), execution.shard_size or SHARD_BUILDINGS)]
    damage = Damage(job.rasters, len(order), "building", execution.most_damage)
    identity = [
        model,
        job.whites,
        job.rasters.cube and job.rasters.cube.whites,
        _digest(footprints) if execution.workplace else "",
    ]
    whole: Arrays = {SEEN: np.zeros(count), _RASTER: np.full(count, -1)}
    unit = ("buildings", len)
    with closing(
        run_shards(job, shards, footprints.__getitem__, identity, execution, unit)
    ) as done:
        for number, arrays in done:
            damage.add(arrays.pop(DAMAGED))
            for name, array in arrays.items():
                if name not in whole:
                    whole[name] = np.full((count, *array.shape[1:]), np.nan)
                whole[name][shards[number]] = array
    damage.report()
    return whole


def score_footprints(
    manifest: Manifest,
    job: RoofJob,
    footprints: Footprints,
    execution: Execution,
    drifted: bool = False,
) -> dict[str, Any]:
    """The inventory's columns, with one row for each footprint."""
    found, count = survey(job, footprints, manifest.hash, execution), len(footprints)
    width = sum(map(len, manifest.classes.values()))
    chances = found.get(PROBABILITIES, np.full((count, width), np.nan))
    columns = inventory.prediction_columns(manifest.classes, chances)
    lacks_heights = (found.get(HAS_HEIGHTS, 1) == 0) & (found[SEEN] >= LEAST_SEEN)
    if job.rasters.heights and np.any(lacks_heights):
        note(
            f"Imagery alone judged {counted(int(lacks_heights.sum()), 'building')} without heights."
        )
    uncertain = manifest.uncertain(columns, lacks_heights)
    unfamiliar = drifted | (found.get(NOVELTY, np.zeros(count)) > 1)
    blocks = pd.Index(block_names(footprints.centre, manifest.seen.block_m))
    return {
        **columns,
        **_described(job.rasters, footprints, found, uncertain, unfamiliar),
        inventory.SEEN: blocks.isin(manifest.seen.blocks),
        inventory.MODEL: np.full(count, manifest.label, object),
    }


def measure_roofs(rasters: Rasters, footprints: Footprints, execution: Execution) -> dict[str, Any]:
    """Each roof's height, slope and true area, with its status, from rasters of heights alone."""
    return _described(rasters, footprints, survey(RoofJob(rasters), footprints, "", execution))


def _described(
    rasters: Rasters,
    footprints: Footprints,
    found: Arrays,
    uncertain: Any = False,
    unfamiliar: Any = False,
) -> dict[str, Any]:
    measures = found.get(_MEASURES, np.full((len(footprints), len(MEASURES)), np.nan))
    columns = dict(zip(MEASURES, measures.clip(0).round(2).T, strict=True))
    status = inventory.statuses(footprints.usable, found[SEEN], uncertain, unfamiliar)
    return (columns if rasters.heights and not rasters.cube else {}) | {
        inventory.STATUS: status,
        inventory.SOURCE: pd.array([*rasters.names, None], dtype="string")[found[_RASTER]],
    }


def _digest(footprints: Footprints) -> str:
    digest = hashlib.sha256(footprints.centre.tobytes())
    for rows in slices(len(footprints), 50_000):
        outlines = footprints.outlines[rows]
        for part in (shapely.get_coordinates(outlines), shapely.area(outlines)):
            digest.update(part.tobytes())
    return digest.hexdigest()
