"""Registered versions: one for each bundle hash."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlflow.models import Model
from platformdirs import user_cache_path

from roofsight_core.errors import InputError
from roofsight_core.files import scratch_beside
from roofsight_core.version import __version__
from roofsight_registry.lock import exclusive
from roofsight_registry.runs import BUNDLE
from roofsight_registry.store import ARTIFACTS, Store, ignoring
from roofsight_serving.bundle import Bundle, open_bundle

CHAMPION, CHALLENGER = "champion", "challenger"
_MODEL = "model"


@dataclass(frozen=True)
class Version:
    name: str
    number: int
    run: str
    tags: Mapping[str, str]


def aliases(store: Store, name: str) -> dict[str, int]:
    with ignoring("RESOURCE_DOES_NOT_EXIST"):
        found = store.client.get_registered_model(name).aliases
        return {alias: int(number) for alias, number in found.items()}
    return {}


def all_versions(store: Store, name: str) -> list[Version]:
    """``name`` is a project's, which params.yaml keeps free of quotes."""
    found = store.client.search_model_versions(f"name = '{name}'")
    return sorted(map(_version, found), key=lambda version: version.number)


def find_version(store: Store, name: str, which: int | str) -> Version:
    """A version by its number or an alias."""
    number = which if isinstance(which, int) else aliases(store, name).get(which)
    if number is not None:
        with ignoring("RESOURCE_DOES_NOT_EXIST"):
            return _version(store.client.get_model_version(name, str(number)))
    wanted = f"version {which}" if isinstance(which, int) else f"@{which}"
    raise InputError(
        f"{store.title} has no {wanted} of the model '{name}'. "
        "`roofsight train` registers a version, and `roofsight runs` lists them."
    )


def register_bundle(
    store: Store, bundle: Bundle, run: str, tags: Mapping[str, str], summary: str
) -> Version:
    """The bundle's version. Its files go up first, so a version that exists is whole."""
    name, digest = bundle.manifest.name, bundle.manifest.hash

    def existing() -> Version | None:
        return next((v for v in all_versions(store, name) if v.tags.get(BUNDLE) == digest), None)

    if version := existing():
        return version
    with tempfile.TemporaryDirectory() as folder:
        bundle.copy_to(Path(folder))
        _describe_for_mlflow(Path(folder), run)
        store.client.log_artifacts(run, folder, _MODEL)
    source = f"{store.client.get_run(run).info.artifact_uri}/{_MODEL}"
    with ignoring("RESOURCE_ALREADY_EXISTS"):
        store.client.create_registered_model(name)
    with exclusive(store, name):
        return existing() or _version(
            store.client.create_model_version(name, source, run, dict(tags), description=summary)
        )


def fetch_bundle(store: Store, version: Version) -> Bundle:
    """The version's bundle, downloaded once where the store is a server."""
    digest = version.tags.get(BUNDLE, "")
    if not digest.isalnum():
        raise InputError(f"Version {version.number} of '{version.name}' is not a Roofsight model.")
    if store.folder:
        folder = store.folder / ARTIFACTS / version.run / "artifacts" / _MODEL
    elif not (folder := user_cache_path("roofsight") / "bundles" / digest).exists():
        with scratch_beside(folder) as draft:
            draft.mkdir()
            download = Path(store.client.download_artifacts(version.run, _MODEL, str(draft)))
            open_bundle(download).verify()
            try:
                download.rename(folder)
            except OSError:
                if not folder.exists():  # Otherwise another job fetched it meanwhile.
                    raise
    bundle = open_bundle(folder)
    if bundle.manifest.hash != digest:
        raise InputError(f"{folder} is not the bundle that was registered. Restore or delete it.")
    return bundle


def _describe_for_mlflow(folder: Path, run: str) -> None:
    """With this file beside the manifest, ``mlflow.pyfunc.load_model`` opens the bundle."""
    flavour = {"loader_module": "roofsight._pyfunc"}
    Model(_MODEL, run, flavors={"python_function": flavour}).save(str(folder / "MLmodel"))
    (folder / "requirements.txt").write_text(f"roofsight>={__version__}\n", encoding="utf-8")


def _version(entity: Any) -> Version:
    return Version(entity.name, int(entity.version), entity.run_id, dict(entity.tags))
