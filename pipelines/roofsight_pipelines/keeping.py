"""Keep a new survey's rasters: as a note of where they are, or as a copy under DVC."""

import os
import shutil
from pathlib import Path

from roofsight_core.errors import InputError
from roofsight_core.files import atomic_folder
from roofsight_geo.cubes import cube_files
from roofsight_geo.mosaic import open_mosaic
from roofsight_geo.rasters import CUBE, KINDS
from roofsight_geo.sources import find_rasters, is_url, without_secrets
from roofsight_pipelines import surveys
from roofsight_pipelines.project import RASTERS, Project
from roofsight_pipelines.surveys import Survey


def files_named(kind: str, paths: list[str]) -> list[str]:
    return cube_files(paths) if kind == CUBE else find_rasters(paths, KINDS[kind])


def as_recorded(project: Project, name: str, survey: Survey) -> Survey:
    """Paths that hold from any folder, and still do when the project moves."""

    def recorded(source: str) -> str:
        if is_url(source):
            return without_secrets(source)
        path = Path(source).expanduser().absolute()
        path = path.parent.resolve() / path.name
        return (
            path.relative_to(project.home) if path.is_relative_to(project.home) else path
        ).as_posix()

    public = {kind: list(map(recorded, paths)) for kind, paths in survey.located.items()}
    private = {
        kind: [path if is_url(path) else recorded(path) for path in paths]
        for kind, paths in survey.located.items()
    }
    if private != public:  # Credentials stay out of git.
        surveys.override_location(project, name, private)
    return survey.model_copy(update=public)


def copy_rasters(project: Project, name: str, survey: Survey) -> Survey:
    with atomic_folder(project / RASTERS / name) as draft:
        copies = {
            kind: [
                _copy(kind, path, draft / kind / str(number))
                for number, path in enumerate(paths, 1)
            ]
            for kind, paths in survey.located.items()
        }
    update = {
        kind: [f"{RASTERS}/{name}/{p.relative_to(draft).as_posix()}" for p in paths]
        for kind, paths in copies.items()
    }
    return survey.model_copy(update=update)


def _copy(kind: str, source: str, folder: Path) -> Path:
    """Copy a source with its sidecars, and return what names it in its new place."""
    if is_url(source):
        raise InputError("--track-rasters needs files on this machine, not a URL.")

    def members(path: str) -> list[str]:
        return (
            files_named(kind, [path])
            if kind == "points"
            else open_mosaic(files_named(kind, [path])).files
        )

    named, files = files_named(kind, [source]), members(source)
    base = os.path.commonpath([Path(file).parent for file in files])
    for file in files:
        (copy := folder / os.path.relpath(file, base)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    place = folder / os.path.relpath(named[0], base) if len(named) == 1 else folder
    inside = all(Path(file).is_relative_to(folder) for file in members(str(place)))
    if not inside or len(files_named(kind, [str(place)])) != len(named):
        raise InputError(f"{source} points to other files. Give --track-rasters the tiles.")
    return place
