"""Find the bundle that MODEL names, and ``export`` it."""

import os
import re
from pathlib import Path

from roofsight_core.errors import InputError
from roofsight_core.files import StrPath, atomic_folder, check_output
from roofsight_pipelines.project import Project, is_project, open_project
from roofsight_serving.bundle import Bundle, is_bundle, open_bundle


def resolve_model(model: StrPath) -> Bundle:
    """A bundle folder, a project's champion, or ``models:/NAME@ALIAS`` or ``models:/NAME/N``."""
    text, folder = os.fspath(model), Path(model).expanduser()
    if registered := re.fullmatch(r"models:/([^@/]+)(?:@(.+)|/(\d+))", text):
        name, alias, number = registered.groups()
        return _from_registry(Path.cwd(), name, alias or int(number))
    if is_project(folder):
        return _from_registry(folder, None, "champion")
    if is_bundle(folder):
        return open_bundle(folder)
    raise InputError(
        f"{text} is not a model. Name a project's folder, a bundle from `roofsight export`, "
        "or models:/NAME@ALIAS."
    )


def champion_of(project: Project) -> Bundle | None:
    from roofsight_pipelines.tracking import project_store
    from roofsight_registry.versions import CHAMPION, aliases

    with project_store(project) as store:
        has_one = CHAMPION in aliases(store, project.params.name)
    return resolve_model(project.root) if has_one else None


def export(model: StrPath, out: StrPath, *, overwrite: bool = False) -> Path:
    """Copy a model out as a bundle folder, which scores with no project."""
    bundle, folder = resolve_model(model), Path(out)
    check_output(folder, overwrite, [model, bundle.folder])
    if folder.exists():
        own = {"manifest.json", "graphs"}
        if not folder.is_dir() or {entry.name for entry in folder.iterdir()} not in (own, set()):
            raise InputError(f"{folder} holds something other than a bundle. Choose another --out.")
    with atomic_folder(folder) as draft:
        bundle.copy_to(draft)
    return folder


def _from_registry(folder: Path, name: str | None, which: int | str) -> Bundle:
    # Imported here, since a bundle folder must score where MLflow is not installed.
    from roofsight_registry.store import open_store, server_uri
    from roofsight_registry.versions import fetch_bundle, find_version

    params = open_project(folder).params if is_project(folder) else None
    if params is None and not server_uri(None):
        raise InputError(
            f"No registry is known for models:/{name}. Set MLFLOW_TRACKING_URI, "
            "or run this in the project's folder."
        )
    with open_store(folder, params.tracking.uri if params else None) as store:
        return fetch_bundle(
            store, find_version(store, name or open_project(folder).params.name, which)
        )
