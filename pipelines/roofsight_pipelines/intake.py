"""Take a batch of annotations, and perhaps a survey, into a project."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from roofsight_core.documents import parse_record, suggest
from roofsight_core.errors import GateError, InputError
from roofsight_core.progress import note
from roofsight_gates.findings import enforce
from roofsight_geo.attaching import is_table, lacks_outlines, on_footprints
from roofsight_geo.inventory import NEW_IMAGERY, SURVEY
from roofsight_geo.labels import clean_column
from roofsight_geo.layer_files import write_layer
from roofsight_geo.layers import Layer, area_of, read_layer
from roofsight_geo.parts import in_parts
from roofsight_geo.rasters import KINDS, Rasters, open_rasters
from roofsight_pipelines import surveys
from roofsight_pipelines.annotations import Drawn, merge_batches, read_batches
from roofsight_pipelines.keeping import as_recorded, copy_rasters, files_named
from roofsight_pipelines.ledger import Ledger, extended_ledger, write_ledger
from roofsight_pipelines.project import ANNOTATIONS, RASTERS, SCRATCH, Project
from roofsight_pipelines.selection import check_survey, select_buildings
from roofsight_pipelines.surveys import Batch, Catalogue, Survey
from roofsight_pipelines.tables import count_sides
from roofsight_pipelines.versioning import tracking_new_files


@dataclass(frozen=True)
class Intake:
    """A project's state once a batch is in."""

    project: Path
    survey: str
    batch: str | None
    sides: dict[str, int]
    """How many labelled buildings each side has, over all batches."""


@dataclass(frozen=True)
class Delivery:
    """What a user brings."""

    labels: Layer | None
    area: Layer | None = None
    """For a segmenter, the ground on which every building is drawn."""
    footprints: Layer | None = None
    """Buildings that are yet to be labelled."""


def take_delivery(
    project: Project,
    delivery: Delivery,
    name: str | None,
    given: Survey | None,
    track_rasters: bool,
) -> Intake:
    """Check everything, then write. After a failure, the project is as it was."""
    params, catalogue = project.params, surveys.read_catalogue(project)
    name = _survey_name(
        project, catalogue, _reviewed_survey(delivery.labels, catalogue, name), given
    )
    is_new = name not in catalogue.surveys
    survey = given if is_new and given else catalogue.surveys[name]
    opened = {
        other: surveys.open_survey(project, other, each)
        for other, each in catalogue.surveys.items()
        if other == name or other in catalogue.labelled
    }
    if is_new:
        opened[name] = open_rasters(survey, project.root / SCRATCH / "points")
    if delivery.labels:
        labels = _with_outlines(project, catalogue, name, delivery.labels, delivery.footprints)
        delivery = replace(delivery, labels=labels)
    if delivery.labels and params.task == "spectral":
        delivery = replace(delivery, labels=in_parts(delivery.labels, params.labels.id_column))
    layers = [layer for layer in (delivery.labels, delivery.footprints) if layer]
    enforce(check_survey(opened[name], layers, params))
    ledger, sides = None, dict[str, int]()
    if delivery.labels:
        held_out = catalogue.held_out | ({name} if survey.holdout else set())
        ledger, sides = _examine(project, catalogue, delivery, name, opened, held_out)

    batches, footprints = list(catalogue.batches), dict(catalogue.footprints)
    with tracking_new_files(project.root) as tracked:

        def kept(frame: Any, file: str) -> str:
            tracked.append(write_layer(frame, project / ANNOTATIONS / file))
            return file

        if is_new and track_rasters:
            survey = copy_rasters(project, name, survey)
            tracked.append(project / RASTERS / name)
        if delivery.footprints:
            file = f"{_next_name(project, delivery.footprints, 'footprints')}.parquet"
            footprints[name] = kept(delivery.footprints.frame, file)
        if delivery.labels:
            stem, area = _next_name(project, delivery.labels, "labels"), None
            if delivery.area:
                area = kept(delivery.area.frame.geometry.to_frame(), f"{stem}-area.gpkg")
            file = kept(delivery.labels.frame, f"{stem}.gpkg")
            batches.append(Batch(file=file, survey=name, area=area))
    if is_new and not track_rasters:
        survey = as_recorded(project, name, survey)
    if ledger:
        write_ledger(project, ledger)
    # Last, for a batch counts only once it is listed.
    known = catalogue.surveys | {name: survey}
    surveys.write_catalogue(
        project, Catalogue(surveys=known, batches=batches, footprints=footprints)
    )
    batch = f"{ANNOTATIONS}/{batches[-1].file}" if delivery.labels else None
    return Intake(project.root, name, batch, sides)


def _with_outlines(
    project: Project, catalogue: Catalogue, survey: str, labels: Layer, footprints: Layer | None
) -> Layer:
    """Points and tables are put on the footprints that come with them, or on the project's."""
    params = project.params
    if not (is_table if params.task == "spectral" else lacks_outlines)(labels):
        return labels
    stored = catalogue.footprints.get(survey) or next(reversed(catalogue.footprints.values()), None)
    if footprints is None and stored:
        footprints = read_layer(project / ANNOTATIONS / stored)
    if footprints is None and (shapely.area(np.asarray(labels.frame.geometry.values)) > 0).any():
        return labels  # The gate reports a few stray points.
    if (
        footprints is None
        and catalogue.batches
        and (params.labels.id_column or not is_table(labels))
    ):
        roofs = merge_batches(read_batches(project, catalogue), params).roofs
        roofs = roofs.sort_values("survey", key=lambda names: names == survey)
        roofs = roofs.drop_duplicates("building", keep="last").set_index("building").geometry
        key = params.labels.id_column
        known = roofs.rename_axis(key).reset_index() if key else roofs.to_frame()
        footprints = Layer("the project's labels", known)
    if footprints is None:
        raise InputError(
            f"{labels.name} holds {'no geometry' if is_table(labels) else 'points'}, and a model "
            "learns from outlines. Give the buildings' polygons with --footprints."
        )
    carried = [params.split.column, params.split.group, *params.labels.where]
    joined = on_footprints(labels, footprints, params.labels.id_column, carried)
    return replace(joined, frame=joined.frame[~joined.frame.geometry.isna()])


def _examine(
    project: Project,
    catalogue: Catalogue,
    delivery: Delivery,
    name: str,
    opened: dict[str, Rasters],
    held_out: set[str],
) -> tuple[Ledger, dict[str, int]]:
    """The ledger and the count of each side, as they will be with these labels."""
    params, layer, area = project.params, delivery.labels, delivery.area
    assert layer
    if params.task != "segment":
        if area:
            raise InputError("--labelled-area is for --task segment. Leave it out.")
        _require_labels(layer, params.labels.targets)
    for column in filter(None, [*params.labels.targets, params.labels.id_column]):
        layer.require_one(column)
        if catalogue.batches and not layer.find(column):
            note(f"Warning: {layer.name} has no column '{column}', so it counts as blank there.")

    annotations = merge_batches(
        [
            *read_batches(project, catalogue),
            (name, Drawn(layer.name, layer.frame, layer.path, area and area_of(area))),
        ],
        params,
        held_out,
    )
    ledger = extended_ledger(project, annotations)
    selection = select_buildings(annotations, ledger, opened, params)
    for finding in selection.findings:
        # The cure for these is a line in params.yaml or more labels, so the batch still goes in.
        if finding.outcome != "passed":
            lead = "Warning" if finding.outcome == "warning" else "To mend before training"
            note(f"{lead}: {finding.message}")
    return ledger, count_sides(selection.roofs)


def plain_name(text: str, otherwise: str) -> str:
    return re.sub(r"[^\w-]+", "-", text).strip("-_")[:60] or otherwise


def _reviewed_survey(layer: Layer | None, catalogue: Catalogue, name: str | None) -> str | None:
    """A review says which imagery its labels describe."""
    shown = set(layer.frame[SURVEY].dropna()) if layer and SURVEY in layer.frame else set()
    if not layer or len(shown) != 1:
        return name
    if (survey := str(shown.pop())) == NEW_IMAGERY and name is None:
        raise InputError(
            f"{layer.name} was labelled on imagery that the project lacked. "
            "Give that with --survey NAME and its rasters."
        )
    if survey in catalogue.surveys and name not in (None, survey):
        raise InputError(
            f"{layer.name} was labelled on survey '{survey}', not '{name}'. "
            f"Leave out --survey or, if its labels hold there too, delete its column {SURVEY}."
        )
    return survey if survey in catalogue.surveys else name


def _survey_name(
    project: Project, catalogue: Catalogue, name: str | None, given: Survey | None
) -> str:
    known = catalogue.surveys
    if name is None:
        if len(known) != 1:
            raise InputError(
                f"Say with --survey which imagery the labels describe: {', '.join(known)}."
            )
        name = next(iter(known))
    if name not in known:
        if given is None:
            raise InputError(
                f"The project has no survey '{name}'. {suggest(name, list(known))} "
                "For a new survey, give its rasters."
            )
        parse_record(Batch, {"file": "any", "survey": name}, "--survey")
    elif given is not None:
        own = surveys.locate(project, name, known[name])
        stated = given.model_dump(exclude_defaults=True, exclude={*KINDS, "assume_crs"})
        if any(
            files_named(kind, paths) != files_named(kind, getattr(own, kind))
            for kind, paths in given.located.items()
        ) or any(getattr(own, key) != value for key, value in stated.items()):
            raise InputError(
                f"Survey '{name}' has other rasters or settings, and labels must stay with the "
                "imagery that they describe. Name a new survey with --survey, or leave them out."
            )
    return name


def _require_labels(layer: Layer, targets: list[str]) -> None:
    present = [target for target in targets if layer.find(target)] or targets
    if all(clean_column(layer.column(target)).isna().all() for target in present):
        raise GateError(f"{layer.name} has no labels: {', '.join(present)} is empty in every row.")


def _next_name(project: Project, layer: Layer, otherwise: str) -> str:
    taken = [path.name.split("-")[0] for path in (project / ANNOTATIONS).glob("*")]
    number = max((int(text) for text in taken if text.isdigit()), default=0) + 1
    return f"{number:04}-{plain_name(layer.path.stem if layer.path else '', otherwise)}"
