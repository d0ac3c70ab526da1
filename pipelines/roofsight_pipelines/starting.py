"""Keep a champion's networks in the project, as the point from which training starts."""

from pathlib import Path
from typing import Any

from roofsight_core.documents import read_document
from roofsight_core.errors import InputError
from roofsight_core.files import atomic_folder, write_text
from roofsight_core.progress import note
from roofsight_pipelines import project as files
from roofsight_pipelines.project import Project
from roofsight_pipelines.template import params_text
from roofsight_pipelines.tracking import project_store
from roofsight_pipelines.versioning import track
from roofsight_registry.runs import fetch_artifacts
from roofsight_registry.versions import CHAMPION, fetch_bundle, find_version


def start_from_champion(project: Project) -> None:
    """DVC tracks the copy and params.yaml names it, so that the training can be repeated."""
    if project.params.task == "spectral":
        raise InputError(
            "A spectral classifier is always fitted afresh. Leave out --from-champion."
        )
    with project_store(project) as store:
        version = find_version(store, project.params.name, CHAMPION)
        digest = fetch_bundle(store, version).manifest.hash
        name = f"{files.START}/{version.number}-{digest[:12]}"
        with atomic_folder(project / name) as folder:
            if not fetch_artifacts(store, version.run, "networks", folder):
                raise InputError(
                    f"The registry holds no networks of version {version.number}, only its bundle. "
                    "Train without --from-champion."
                )
    track(project.root, [project / name])
    path = project / files.PARAMS
    write_text(path, params_text({"train.start": name}, path))
    note(f"Starting from version {version.number}. To stop that, set train.start to null.")


def starting_point(
    folder: Path, classes: dict[str, list[str]], member: Any
) -> tuple[Path, bool] | None:
    """The champion's network that is like ``member``, and whether it has the same classes."""
    if not folder.is_dir():
        raise InputError(f"{folder} is missing. Fetch it with `dvc pull`, or clear train.start.")
    plan = read_document(folder / Path(files.PLAN).name)

    def kind(each: dict[str, Any]) -> object:
        return each["backbone"], [view["layers"] for view in each.get("views") or [each["view"]]]

    for number, old in enumerate(plan["members"]):
        path = folder / f"{number}.safetensors"
        if path.exists() and kind(old) == kind(new := member.model_dump()):
            return path, plan["classes"] == classes and old.get("targets") == new.get("targets")
    note(f"The champion has no network like {member.title}, so that starts afresh.")
    return None
