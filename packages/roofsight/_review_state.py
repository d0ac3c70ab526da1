"""What ``review`` needs to know of a project, which may have no labels and no model yet."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from roofsight._labelling import Handout
from roofsight._models import champion_of
from roofsight_core.documents import suggest
from roofsight_core.errors import InputError
from roofsight_core.progress import note
from roofsight_geo.footprints import measure_footprints
from roofsight_geo.inventory import (
    CONFIDENCE,
    DRAW,
    MODEL,
    REMARK,
    SOURCE,
    targets_of,
    with_columns,
)
from roofsight_geo.labels import clean_column
from roofsight_geo.rasters import Rasters
from roofsight_pipelines.annotations import Annotations, merge_batches, read_batches
from roofsight_pipelines.ledger import Ledger, extended_ledger
from roofsight_pipelines.project import ANNOTATIONS, Project
from roofsight_pipelines.surveys import open_survey, read_catalogue
from roofsight_risk.buildings import Buildings

_PAGE_OF_SUSPECTS, _RESCORED, _SAME_ANSWERS = 300, 48, 0.02


@dataclass(frozen=True)
class ReviewState:
    project: Project

    @cached_property
    def catalogue(self) -> Any:
        return read_catalogue(self.project)

    @cached_property
    def annotations(self) -> Annotations | None:
        batches, params = read_batches(self.project, self.catalogue), self.project.params
        return merge_batches(batches, params, self.catalogue.held_out) if batches else None

    @cached_property
    def ledger(self) -> Ledger | None:
        return extended_ledger(self.project, self.annotations) if self.annotations else None

    def rasters(self, name: str) -> Rasters:
        return open_survey(self.project, name, self.catalogue.surveys[name])

    def footprints(self, survey: str | None) -> Path:
        known = self.catalogue.footprints
        if (name := survey or next(reversed(known), None)) not in known:
            raise InputError(
                "Name an inventory or a file of footprints to choose from: "
                f"{f'survey {survey}' if survey else 'the project'} has no footprints of its own."
            )
        return self.project / f"{ANNOTATIONS}/{known[name]}"

    def survey_of(self, buildings: Buildings, stated: str | None, is_own: bool) -> str:
        """Labels must describe the imagery that the model judged, so a guess is checked."""
        names = list(self.catalogue.surveys)
        if stated is not None and stated not in names:
            raise InputError(f"The project has no survey '{stated}'. {suggest(stated, names)}")
        if stated or is_own:
            return str(stated or next(reversed(self.catalogue.footprints)))
        if SOURCE in buildings.frame:
            sources = {Path(each).name for each in buildings.frame[SOURCE].dropna().unique()}
            names = [n for n in names if sources <= {Path(r).name for r in self.rasters(n).names}]
        if len(names) != 1 or self._disagrees(buildings, names[0]):
            raise InputError(
                f"Say which imagery {buildings.name} describes: --survey "
                f"{' or '.join(self.catalogue.surveys)}, or --image for a new one."
            )
        return str(names[0])

    def _disagrees(self, buildings: Buildings, survey: str) -> bool:
        """Two flights may share a file name. The model that judged one would answer otherwise."""
        columns = [target + CONFIDENCE for target in targets_of(buildings.frame)]
        if MODEL not in buildings.frame or not columns or columns[0] not in buildings.frame:
            return False
        some = buildings.frame.dropna(subset=columns[0])
        some = some[:: len(some) // _RESCORED + 1].reset_index(drop=True)
        again = (
            self.predictions(some.geometry.to_frame().assign(survey=survey)) if len(some) else None
        )
        if again is None or again[MODEL][0] != some[MODEL][0]:
            return False
        gaps = (again[columns[0]] - some[columns[0]].astype(float)).abs().fillna(1)
        # With heights, which the inventory's job may have lacked, the answers differ anyhow.
        return bool(gaps.mean() > _SAME_ANSWERS and not self.rasters(survey).heights)

    def classes(self, buildings: Buildings) -> dict[str, list[str]]:
        params, predicted, classes = self.project.params, targets_of(buildings.frame), {}
        labels = self.annotations.relabelled(params) if self.annotations else {}
        for target in params.labels.targets:
            used = sorted(labels[target].dropna().unique()) if target in labels else []
            names = [*params.labels.classes.get(target, []), *(used or predicted.get(target, []))]
            classes[target] = list({name.casefold(): name for name in names}.values())
        return classes

    def labelled(self, survey: str | None) -> Any:
        """The outlines that have every label, or of which a person could not tell."""
        if not self.annotations:
            return np.empty(0, object)
        roofs, is_done = self.annotations.roofs, self.annotations.labels.notna().all(axis=1)
        passed_over = [
            measure_footprints(layer.frame.geometry[layer.frame[REMARK].notna()]).polygons()
            for owner, layer in read_batches(self.project, self.catalogue)
            if owner == survey and REMARK in layer.frame
        ]
        return np.concatenate([roofs.geometry[is_done & (roofs.survey == survey)], *passed_over])

    def predictions(self, roofs: Any) -> Any:
        """The champion's, or None before there is one."""
        from roofsight_pipelines.testing import predict_buildings
        from roofsight_serving.runtime import load_network

        bundle = champion_of(self.project)
        if bundle is None or bundle.manifest.dwellings:
            return None
        return predict_buildings(self.project, bundle.manifest, load_network(bundle, "auto"), roofs)

    def scored(self, buildings: Buildings, survey: str) -> Buildings:
        columns = self.predictions(buildings.frame.geometry.to_frame().assign(survey=survey))
        if columns is None:
            note("There is no model yet, so the buildings are chosen to be unlike each other.")
            return buildings
        return Buildings(buildings.name, with_columns(buildings.frame, columns), buildings.path)

    def suspects(self, survey: str, classes: dict[str, list[str]]) -> Handout | None:
        from roofsight_pipelines.reviewing import doubtful_labels

        if not (self.annotations and self.ledger):
            return None
        rows = doubtful_labels(
            self.project, self.annotations, self.ledger, survey, self.predictions
        )
        if rows is None:
            return None
        doubted = rows[(rows.likelier != rows.label).cummin()][:_PAGE_OF_SUSPECTS]
        hints = [
            f"Its {row.target} is labelled {row.label}, and looks more like {row.likelier}."
            for row in doubted.itertuples()
        ]
        key, names = self.project.params.labels.id_column, rows.building
        rows = rows.rename(columns=lambda name: name if name == "geometry" else f"review_{name}")
        rows = rows.drop(columns="review_building").assign(**{DRAW: "suspect"})
        if key:  # A building that came with no id is known by its place, and keeps that way.
            rows.insert(
                0,
                key,
                clean_column(names)
                .mask(names.str.fullmatch(r"-?[\d.]+,-?[\d.]+").to_numpy())
                .to_numpy(),
            )
        return Handout(
            rows.reset_index(drop=True), classes, hints, self.rasters(survey), survey, key
        )
