"""Open the MLflow store: SQLite inside the project, or a team's server."""

import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from requests import RequestException

from roofsight_core.errors import InputError
from roofsight_core.files import scratch_beside

DATABASE, ARTIFACTS = "mlflow.db", "mlartifacts"
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


@dataclass(frozen=True)
class Store:
    client: Any
    uri: str
    folder: Path | None
    """The project that holds an embedded store. None for a server."""

    @property
    def title(self) -> str:
        return str(self.folder / DATABASE) if self.folder else _without_credentials(self.uri)

    @property
    def is_shared(self) -> bool:
        """False for a file on this machine, which a CI runner would throw away."""
        scheme = urlsplit(self.uri).scheme
        return len(scheme) > 1 and scheme not in ("sqlite", "file")

    def experiment(self, name: str) -> str:
        """The id of the experiment, which is made or brought back if need be."""
        if (found := self.client.get_experiment_by_name(name)) is None:
            location = (self.folder / ARTIFACTS).as_uri() if self.folder else None
            kind = {"mlflow.experimentKind": "custom_model_development"}
            with ignoring("RESOURCE_ALREADY_EXISTS"):
                self.client.create_experiment(name, location, kind)
            found = self.client.get_experiment_by_name(name)
        if found.lifecycle_stage == "deleted":
            self.client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)


def server_uri(configured: str | None) -> str | None:
    """The store that is named by the environment or the project, if any is."""
    return os.environ.get("MLFLOW_TRACKING_URI") or configured


@contextmanager
def open_store(folder: Path, configured: str | None) -> Iterator[Store]:
    """Yield the store, and put its failures in the user's terms."""
    logging.getLogger("mlflow").setLevel(logging.ERROR)
    # MLflow's defaults print to stdout, and retry a dead server for four minutes.
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
    uri = server_uri(configured)
    try:
        yield Store(MlflowClient(uri, uri), uri, None) if uri else _embedded(folder.resolve())
    except (MlflowException, RequestException) as error:
        if not uri:
            raise InputError(f"MLflow failed on {folder / DATABASE}: {error}") from error
        cause = str(error).replace(uri, _without_credentials(uri))
        if getattr(error, "error_code", "") in ("UNAUTHENTICATED", "PERMISSION_DENIED"):
            fix = "Check MLFLOW_TRACKING_USERNAME, MLFLOW_TRACKING_PASSWORD and your permissions."
        else:
            fix = "Check that it is up, and run the command again."
        raise InputError(
            f"The MLflow server at {_without_credentials(uri)} failed or refused: "
            f"{cause[:300]}\n{fix}"
        ) from error


@contextmanager
def ignoring(*codes: str) -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code not in codes:
            raise


def _embedded(folder: Path) -> Store:
    database = folder / DATABASE
    uri = f"sqlite:///{database.as_posix()}"
    if not database.exists():
        # Made aside, so that neither a kill nor a second process meets half a database.
        with FileLock(folder / f"{DATABASE}.lock"):
            if not database.exists():
                _create(database)
    _follow_move(database)
    return Store(MlflowClient(uri, uri), uri, folder)


def _create(database: Path) -> None:
    # Imported here, since the slim scoring environment has no SQL libraries.
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with scratch_beside(database) as draft:
        uri = f"sqlite:///{draft.as_posix()}"
        store = SqlAlchemyStore(uri, (database.parent / ARTIFACTS).as_uri())
        store.engine.dispose()
        draft.replace(database)


def _follow_move(database: Path) -> None:
    """MLflow stores absolute paths. Point them here, or a copy would write into its original."""
    here = (database.parent / ARTIFACTS).as_uri()
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        locations = connection.execute("SELECT DISTINCT artifact_location FROM experiments")
        for (old,) in locations.fetchall():
            if old != here and old.endswith(f"/{ARTIFACTS}"):
                for table, column in _PATH_COLUMNS:
                    connection.execute(
                        f"UPDATE {table} SET {column} = "
                        f":here || substr({column}, length(:old) + 1) "
                        f"WHERE {column} = :old OR instr({column}, :old || '/') = 1",
                        {"here": here, "old": old},
                    )


def _without_credentials(uri: str) -> str:
    parts = urlsplit(uri)
    return uri.replace(parts.netloc, parts.netloc.rpartition("@")[2], 1)
