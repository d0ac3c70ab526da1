"""Run a job shard by shard, on this machine or a cluster, and never the same shard twice."""

import itertools
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from roofsight_core.digests import data_digest
from roofsight_core.errors import InputError
from roofsight_core.progress import note, progress_bar
from roofsight_core.threads import ahead
from roofsight_core.version import __version__
from roofsight_geo.rasters import Rasters
from roofsight_geo.versions import raster_versions
from roofsight_serving.damage import DAMAGED, MOST_DAMAGE
from roofsight_serving.runtime import Arrays, Network, joined
from roofsight_serving.shards import open_shards

Piece = Callable[[], Arrays]
"""One thread's share of a shard. The pieces' arrays, end to end, are the shard's."""
Finished = Generator[tuple[int, Arrays], None, None]


class Job(Protocol):
    """What a task does to a shard. It is plain data, and travels to a cluster's workers."""

    @property
    def rasters(self) -> Rasters: ...

    def open(self, network: Any) -> AbstractContextManager[Callable[[Any], list[Piece]]]: ...


class Runner(Protocol):
    @property
    def arithmetic(self) -> str:
        """The device and the precision."""

    def run(self, job: Job, shards: Iterable[tuple[int, Any]]) -> Finished: ...


@dataclass(frozen=True)
class Local:
    """Each thread cuts a piece and then judges it, so no core waits for another."""

    network: Network | None
    threads: int | None = None

    @property
    def arithmetic(self) -> str:
        return f"{self.network.device}, {self.network.precision}" if self.network else ""

    def run(self, job: Job, shards: Iterable[tuple[int, Any]]) -> Finished:
        with job.open(self.network) as split:
            pieces = ((number, piece) for number, shard in shards for piece in split(shard))
            with closing(ahead(lambda each: (each[0], each[1]()), pieces, self.threads)) as done:
                for number, parts in itertools.groupby(done, key=lambda each: each[0]):
                    yield number, joined([arrays for _, arrays in parts])


@dataclass(frozen=True)
class Execution:
    """How a job is run. None of it changes an answer, except for the runner's precision."""

    runner: Runner
    workplace: Path | None = None
    """Where shards are committed."""
    shard_size: int | None = None
    most_damage: float | None = MOST_DAMAGE
    """With None, the first damaged block is an error."""


def run_shards(
    job: Job,
    shards: Sequence[Any],
    shard_at: Callable[[Any], Any],
    identity: object,
    execution: Execution,
    unit: tuple[str, Callable[[Any], int]],
) -> Finished:
    """Yield each shard's number and arrays, in any order.

    ``shard_at`` makes what the job is given for a shard, and ``unit`` names and counts its work.
    ``identity`` is plain data for all that decides the arrays, beside the rasters and the runner.
    """
    store, versions, sizes = None, None, list(map(unit[1], shards))
    if execution.workplace and (versions := raster_versions(job.rasters)):
        heights = job.rasters.heights
        how = [job.rasters.shift, heights and (heights.above_ground, heights.units), sizes]
        key = [__version__, identity, execution.runner.arithmetic, how, versions]
        store = open_shards(execution.workplace, data_digest(key))
    elif execution.workplace:
        note("A server does not tell its rasters' versions, so this job cannot be resumed.")
    left = []
    for number in range(len(shards)):
        if store and (arrays := store.load(number)) is not None:
            yield number, arrays
        else:
            left.append(number)
    if done := sum(sizes) - sum(sizes[number] for number in left):
        note(f"Resuming: {done:,} of {sum(sizes):,} {unit[0]} are done already.")
    finished = execution.runner.run(job, ((number, shard_at(shards[number])) for number in left))
    with closing(finished), progress_bar("Scoring", sum(sizes), unit[0], done) as bar:
        for number, arrays in finished:
            # What looks like damage may be a drive's passing fault, so it is never taken as final.
            if store and (arrays[DAMAGED] < 0).all():
                store.commit(number, arrays)
            bar.update(sizes[number])
            yield number, arrays
    if versions and raster_versions(job.rasters) != versions:
        raise InputError("The rasters changed while they were scored. Run the command again.")
