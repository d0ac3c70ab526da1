"""MLflow's own pages for an embedded store, served on loopback."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryFile

import psutil

from roofsight_core.errors import InputError
from roofsight_registry.store import Store

_LOOPBACK = "127.0.0.1"
# Nothing here needs MLflow's language-model features, which fetch from other hosts.
_SETTINGS = {
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}


@contextmanager
def serving(store: Store, port: int | None) -> Iterator[tuple[str, "subprocess.Popen[bytes]"]]:
    """Yield the address and the process once it answers, and stop it afterwards."""
    port = _free_port(port)
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--backend-store-uri", store.uri]
    command += ["--host", _LOOPBACK, "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    command += ["--allowed-hosts", f"{_LOOPBACK}:{port},localhost:{port}"]
    with TemporaryFile() as log:
        process = subprocess.Popen(
            command, stdout=log, stderr=log, env=os.environ | _SETTINGS, cwd=store.folder
        )
        try:
            while not _listens(port):
                if process.poll() is not None:
                    log.seek(0)
                    raise InputError(
                        f"MLflow did not start:\n{log.read()[-1000:].decode(errors='replace')}"
                    )
                time.sleep(0.2)
            yield f"http://{_LOOPBACK}:{port}", process
        finally:
            with suppress(psutil.NoSuchProcess):  # MLflow serves from a child of its own.
                for child in psutil.Process(process.pid).children(recursive=True):
                    child.terminate()
            process.terminate()
            process.wait()


def _free_port(wanted: int | None) -> int:
    for port in (5000, 0) if wanted is None else (wanted,):
        with suppress(OSError, OverflowError), socket.create_server((_LOOPBACK, port)) as probe:
            return int(probe.getsockname()[1])
    raise InputError(f"Port {wanted} is not free. Choose another --port, or leave it out.")


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_LOOPBACK, port)) == 0
