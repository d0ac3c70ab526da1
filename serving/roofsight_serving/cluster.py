"""Run a job's shards on Dask. Workers get the model from here, and read the rasters themselves."""

import itertools
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from roofsight_core.errors import InputError
from roofsight_core.progress import counted, note
from roofsight_core.version import __version__
from roofsight_serving.bundle import Bundle
from roofsight_serving.devices import CPU, CUDA, choose_device, claim_gpu, gpu_count
from roofsight_serving.engine import Finished, Job, Local
from roofsight_serving.manifest import Manifest
from roofsight_serving.runtime import Arrays, Network, precisions_for, proven_network

_CONNECT_S, _FIRST_WORKER_S = 15, 120
_SHARDS_PER_THREAD = 3

_starting = threading.Lock()
_started: dict[str, Network | None] = {}


@dataclass(frozen=True)
class _Model:
    manifest: Manifest
    graph: bytes = field(repr=False)
    device: str
    precision: str

    def network(self) -> Network | None:
        """Started once in each worker. The last two are kept, for jobs that share a cluster."""
        key = f"{self.manifest.hash} {self.device} {self.precision}"
        with _starting:
            if key not in _started:
                for old in list(_started)[:-1]:
                    del _started[old]
                gpu = claim_gpu(gpu_count()) if self.device == CUDA else 0
                _started[key] = proven_network(
                    self.manifest, self.graph, self.device, self.precision, gpu
                )
            return _started[key]


@dataclass(frozen=True)
class Cluster:
    client: Any
    model: Any
    """A future."""
    arithmetic: str

    def run(self, job: Job, shards: Iterable[tuple[int, Any]]) -> Finished:
        from distributed import as_completed

        shared, waiting, running = _share(self.client, job), iter(shards), as_completed()
        while True:
            room = _SHARDS_PER_THREAD * max(sum(self.client.nthreads().values()), 1)
            for number, shard in itertools.islice(waiting, max(room - running.count(), 0)):
                key = f"roofsight-shard-{uuid.uuid4().hex}"
                running.add(self.client.submit(_work, self.model, shared, (number, shard), key=key))
            if running.is_empty():
                return
            alone_since = time.monotonic()
            while not running.has_ready():
                time.sleep(0.05)
                if self.client.nthreads():
                    alone_since = time.monotonic()
                elif time.monotonic() - alone_since > _FIRST_WORKER_S:
                    raise InputError(
                        "The cluster has lost all its workers. Start some, and run this again."
                    )
            yield next(running).result()


@contextmanager
def join_cluster(address: str, bundle: Bundle, device: str, precision: str) -> Iterator[Cluster]:
    """One device and one precision serve the whole job: the fastest that every worker proves."""
    try:
        import dask
        import distributed
    except ImportError as error:
        raise InputError("--scheduler needs Dask: pip install 'roofsight[cluster]'.") from error
    try:
        client = distributed.Client(address, timeout=_CONNECT_S)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Check the address, "
            "and for tls:// the certificates."
        ) from error
    # The model goes through the scheduler on purpose, so that it outlives any worker.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "10 GB"}):
        try:
            yield _prepared(client, bundle, device, precision)
        except (distributed.KilledWorker, distributed.client.FutureCancelledError) as error:
            raise InputError(
                f"The cluster at {address} failed: {error} See its logs, and run this again."
            ) from error


def _prepared(client: Any, bundle: Bundle, device: str, wanted: str) -> Cluster:
    if not client.nthreads():
        note("Waiting for a worker to join the cluster.")
        try:
            client.wait_for_workers(1, timeout=_FIRST_WORKER_S)
        except TimeoutError:
            raise InputError("The cluster has no worker. Start one with `dask worker`.") from None

    def version_there(package: str) -> str:
        # Nested, so that it travels whole and runs where Roofsight is missing.
        from importlib import import_module, util

        return str(import_module(package).__version__) if util.find_spec(package) else "none"

    if stale := set(_on_each(client, version_there, "roofsight")) - {__version__}:
        raise InputError(
            f"Every worker needs Roofsight {__version__}, and some have {stale.pop()}. Install it."
        )
    devices, manifest = _on_each(client, choose_device, device), bundle.manifest
    chosen = CUDA if set(devices) == {CUDA} else CPU
    for precision in precisions_for(manifest, chosen, wanted):
        graph = bundle.graph(manifest.graph_name, precision)
        model = _share(client, _Model(manifest, graph, chosen, precision))
        if all(_on_each(client, _proves, model)):
            note(f"Scoring on {counted(len(devices), 'worker')}.")
            return Cluster(client, model, f"{chosen}, {precision}")
    raise InputError(f"{bundle.folder} fails its self-test on a worker. Try --device cpu.")


def _on_each(client: Any, function: Callable[[Any], Any], argument: Any) -> list[Any]:
    # Another may stand in, since a worker can be lost at any time.
    asked = [
        client.submit(function, argument, workers=[worker], allow_other_workers=True, pure=False)
        for worker in client.nthreads()
    ]
    return list(client.gather(asked))


def _share(client: Any, value: Any) -> Any:
    return client.submit(_itself, value, key=f"roofsight-shared-{uuid.uuid4().hex}")


def _itself(value: Any) -> Any:
    return value


def _proves(model: _Model) -> bool:
    return model.network() is not None


def _work(model: _Model, job: Job, shard: tuple[int, Any]) -> tuple[int, Arrays]:
    if (network := model.network()) is None:
        raise InputError(f"A worker that joined late fails the {model.precision} self-test.")
    # One thread, since the worker runs as many shards at once as it has threads.
    (finished,) = Local(network, threads=1).run(job, [shard])
    return finished
