"""surveys.yaml: each survey's rasters, and the order of the annotation batches."""

import io
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Field, RootModel, model_validator
from ruamel.yaml import YAML

from roofsight_core.documents import Strict, parse_record, read_document, read_record
from roofsight_core.errors import InputError
from roofsight_core.files import write_text
from roofsight_geo.rasters import Locations, RasterOptions, Rasters, open_rasters
from roofsight_pipelines.params import Name
from roofsight_pipelines.project import LOCAL_SURVEYS, RASTERS, SURVEYS, Project

_HEADING = f"""\
# Surveys (the rasters of one place and time) and annotation batches, oldest first.
# `roofsight add` extends both. To withdraw a batch, delete its entry.
# Where rasters lie elsewhere on one machine, say so in {LOCAL_SURVEYS}, which git ignores:
#   SURVEY: {{image: [PATH]}}
"""
FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class Survey(RasterOptions):
    holdout: bool = False
    """Its labels never train: it is scored as a slice of its own."""


class Batch(Strict):
    file: FileName
    survey: Name
    area: FileName | None = None
    """For a segmenter, a file of the ground on which every building is drawn."""


class Catalogue(Strict):
    format: Literal[1] = 1
    surveys: dict[Name, Survey]
    batches: list[Batch]
    footprints: dict[Name, FileName] = Field(default_factory=dict)
    """By survey, a file among the annotations of the buildings that `review` chooses from."""

    @model_validator(mode="after")
    def _known_surveys(self) -> Self:
        for batch in self.batches:
            if batch.survey not in self.surveys:
                raise ValueError(f"{batch.file} names the unknown survey '{batch.survey}'")
        return self

    @property
    def labelled(self) -> dict[str, Survey]:
        used = {batch.survey for batch in self.batches}
        return {name: survey for name, survey in self.surveys.items() if name in used}

    @property
    def held_out(self) -> set[str]:
        return {name for name, survey in self.surveys.items() if survey.holdout}


def read_catalogue(project: Project) -> Catalogue:
    return read_record(Catalogue, project / SURVEYS)


def write_catalogue(project: Project, catalogue: Catalogue) -> None:
    document = {"format": catalogue.format} | catalogue.model_dump(
        mode="json", exclude_defaults=True
    )
    write_text(project / SURVEYS, _HEADING + _as_yaml(document))


def override_location(project: Project, name: str, located: dict[str, list[str]]) -> None:
    locations = {key: value.located for key, value in _overrides(project).items()}
    write_text(project.home / LOCAL_SURVEYS, _as_yaml(locations | {name: located}))


def locate(project: Project, name: str, survey: Survey) -> Survey:
    """The survey, with the paths that its rasters have on this machine."""
    here = _overrides(project).get(name, survey).located
    return survey.relocated(
        project.home, {kind: here.get(kind, own) for kind, own in survey.located.items()}
    )


def open_survey(project: Project, name: str, survey: Survey) -> Rasters:
    try:
        return open_rasters(locate(project, name, survey), project.scratch / "points")
    except InputError as error:
        example = ", ".join(f"{kind}: [PATH]" for kind in survey.located)
        fix = (
            "Fetch them with `dvc pull`."
            if all(paths[0].startswith(f"{RASTERS}/") for paths in survey.located.values())
            else f"If they have moved, put this in {LOCAL_SURVEYS}:\n    {name}: {{{example}}}"
        )
        raise InputError(
            f"The rasters of survey '{name}' cannot be read. {error}\n{fix}"
        ) from error


def by_survey(project: Project, roofs: Any) -> Iterator[tuple[Any, Survey, Rasters]]:
    """The positions in ``roofs`` of each survey's buildings, with the survey and its rasters."""
    surveys = read_catalogue(project).surveys
    for name, rows in roofs.groupby("survey").indices.items():
        if name not in surveys:
            raise InputError(f"Some buildings need the survey '{name}'. Put it back in {SURVEYS}.")
        yield rows, surveys[name], open_survey(project, name, surveys[name])


def _overrides(project: Project) -> dict[str, Locations]:
    path = project.home / LOCAL_SURVEYS
    document = read_document(path) if path.exists() else None
    return parse_record(RootModel[dict[str, Locations]], document or {}, path).root


def _as_yaml(document: Any) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(document, text)
    return text.getvalue()
