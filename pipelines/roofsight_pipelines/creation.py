"""Make a project."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from roofsight_core.errors import InputError
from roofsight_core.files import scratch_beside, write_text
from roofsight_geo.layer_files import write_layer
from roofsight_geo.layers import read_layer
from roofsight_pipelines import versioning
from roofsight_pipelines.intake import Delivery, Intake, plain_name, take_delivery
from roofsight_pipelines.project import LOCAL_SURVEYS, PARAMS, SURVEYS, Project, is_project
from roofsight_pipelines.surveys import Catalogue, Survey, write_catalogue
from roofsight_pipelines.template import COPIED, params_text, template_text

_TEST_AREA = "test-area.parquet"
# Inventories map people's homes, so none goes into git by accident.
_IGNORED = f"""\
/.roofsight/
/.roofsight-*/
/{LOCAL_SURVEYS}
/mlflow.db*
/mlartifacts/
/dvc_plots/
/*.gpkg
/*.png
/*.html
/*.geojson
/inventories/
/work/
/bundle/
/reports/*
!/reports/*.json
"""


def create_project(
    folder: Path,
    delivery: Delivery,
    survey_name: str,
    survey: Survey,
    settings: Mapping[str, Any],
    track_rasters: bool,
) -> Intake:
    """The project is drafted aside, so that bad input leaves nothing behind."""
    folder = folder.expanduser().resolve()
    if is_project(folder):
        raise InputError(f"{folder} is a project already. Add labels to it with `roofsight add`.")
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder for the project.")
    settings = {"name": plain_name(folder.name, "roofs"), **settings}
    if weights := settings.get("machine.weights"):
        settings["machine.weights"] = Path(weights).expanduser().resolve().as_posix()
    with scratch_beside(folder / "project" if folder.exists() else folder) as draft:
        draft.mkdir()
        if area := settings.get("split.test_area"):
            write_layer(
                read_layer(str(area), survey.assume_crs).frame.geometry.to_frame(),
                draft / _TEST_AREA,
            )
            settings["split.test_area"] = _TEST_AREA
        write_text(draft / PARAMS, params_text(settings))
        for name in COPIED:
            write_text(draft / name, template_text(name))
        write_text(draft / ".gitignore", _IGNORED)
        write_text(
            draft / ".gitattributes",
            "# DVC hashes these files, so line ends must not vary.\n* text=auto eol=lf\n",
        )
        project = Project(draft, folder)
        write_catalogue(project, Catalogue(surveys={}, batches=[]))
        versioning.start_repository(draft)
        intake = take_delivery(project, delivery, survey_name, survey, track_rasters)
        versioning.commit_everything(draft, "Start the project")
        _move_in(draft, folder)
    return replace(intake, project=folder)


def _move_in(draft: Path, folder: Path) -> None:
    """The folder may exist and hold the user's data, which stays as it is."""
    entries = sorted(draft.iterdir(), key=lambda entry: entry.name == SURVEYS)
    if clashes := [entry.name for entry in entries if (folder / entry.name).exists()]:
        raise InputError(f"{folder} already holds {', '.join(clashes)}. Choose a new folder.")
    folder.mkdir(exist_ok=True)
    for entry in entries:
        shutil.move(entry, folder / entry.name)
