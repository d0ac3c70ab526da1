"""``review``."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import geopandas as gpd
import numpy as np
import pandas as pd

from roofsight._labelling import Handout, check_handout, hand_out
from roofsight._models import champion_of
from roofsight._options import RasterArguments, parse_rasters
from roofsight_core.documents import suggest
from roofsight_core.errors import InputError
from roofsight_core.files import StrPath
from roofsight_core.progress import note
from roofsight_geo.inventory import CONFIDENCE, PREDICTION, SOURCE, UNJUDGED, targets_of, with_columns
from roofsight_geo.labels import clean_column
from roofsight_geo.layers import LayerSource
from roofsight_geo.rasters import RasterOptions, Rasters, open_rasters
from roofsight_metrics.sampling import at_random
from roofsight_pipelines.annotations import Annotations, merge_batches, read_batches
from roofsight_pipelines.ledger import Ledger, extended_ledger
from roofsight_pipelines.project import ANNOTATIONS, Project, open_project
from roofsight_pipelines.surveys import open_survey, read_catalogue
from roofsight_risk.buildings import Buildings, files_of, open_buildings
from roofsight_risk.checked import CHANCE, DRAW, STRATUM
from roofsight_risk.zones import open_zones

MOST_REVIEWED = 5000
_PAGE_OF_SUSPECTS = 300


def review(
    inventory: LayerSource | None = None,
    *,
    project: StrPath = ".",
    count: int,
    out: StrPath | None = None,
    random: bool = False,
    zones: LayerSource | None = None,
    zone_column: str | None = None,
    survey: str | None = None,
    suspects: bool = True,
    seed: int = 0,
    overwrite: bool = False,
    **rasters: Unpack[RasterArguments],
) -> gpd.GeoDataFrame:
    """Return the ``count`` buildings most worth labelling, or a ``random`` sample for ``totals``.

    Without an inventory they come from the project's footprints. With ``out`` they are written
    for QGIS, beside a page to label them on and a list of doubtful labels; ``attrs`` says where.
    Rasters are needed only for an inventory of imagery that the project does not have.
    """
    options, opened = parse_rasters(RasterOptions, rasters, required=False), open_project(project)
    if not 1 <= count <= MOST_REVIEWED or not 0 <= seed < 2**32:
        raise InputError(f"--count is from 1 to {MOST_REVIEWED:,}, and --seed is 0 or more.")
    if not random and (zones is not None or zone_column):
        raise InputError("Zones are for a sample. Add --random, or leave them out.")
    if not opened.params.labels.targets or (opened.params.task == "segment" and not random):
        raise InputError(
            "A segmenter learns from ground on which every building is drawn. Mend its outlines "
            "for some area in QGIS, and add them with --labelled-area."
        )
    path, inputs = out and Path(out), files_of(inventory, zones)
    doubted = path.with_stem(f"{path.stem}-suspects") if path and suspects and not random else None
    for each in filter(None, (path, doubted)):
        check_handout(each, overwrite, inputs)
    state = _State(opened)
    buildings = open_buildings(
        state.footprints(survey) if inventory is None else inventory, options.assume_crs
    )
    name = None if options.sources else state.survey_of(buildings, survey, inventory is None)
    shown = open_rasters(options) if name is None else state.rasters(name)
    classes = state.classes(buildings)
    if random:
        chosen = _sample(buildings, count, seed, zones, zone_column, options.assume_crs)
        hints = [""] * len(chosen)  # The model's answer would sway a check of the model.
    else:
        from roofsight_pipelines.reviewing import choose_queue  # It loads torch.

        buildings = buildings if inventory is not None else state.scored(buildings, str(name))
        labelled = state.labelled(name or survey)
        rows = choose_queue(opened, buildings, shown, labelled, state.ledger, count, seed)
        chosen = with_columns(buildings.frame.iloc[rows], {DRAW: ["queue"] * len(rows)})
        hints = [_opinion(row, classes) for row in chosen.to_dict("records")]
    key = opened.params.labels.id_column
    handout = Handout(chosen, classes, hints, shown, name or survey, buildings.find(key))
    result = hand_out(handout, path or None)
    if doubted and name and (listed := state.suspects(name, classes)):
        written = hand_out(listed, doubted).attrs
        result.attrs |= {"suspects": written["path"], "suspected": len(listed.hints)}
    return result


def _sample(
    buildings: Buildings, count: int, seed: int, *zoning: Any
) -> gpd.GeoDataFrame:
    zones = open_zones(buildings, *zoning)
    rows = np.flatnonzero(~buildings.seen & ~buildings.has_status(*UNJUDGED) & buildings.sites.placed)
    if not len(rows):
        raise InputError(
            f"{buildings.name} has no judged building on ground that the model did not learn from."
        )
    zone = zones.member[rows] if zones else np.zeros(len(rows), np.int64)
    drawn, chance = at_random(zone, count, seed)
    if len(drawn) > count:
        raise InputError(
            f"Each zone needs two buildings, so these zones need --count {len(drawn)} or more."
        )
    names = np.array(zones.names if zones else ["all"], object)[zone[drawn]]
    columns = {DRAW: ["random"] * len(drawn), CHANCE: chance, STRATUM: names}
    return with_columns(buildings.frame.iloc[rows[drawn]], columns)


def _opinion(row: Mapping[str, Any], classes: Mapping[str, list[str]]) -> str:
    answers = [
        f"{row[target + PREDICTION]} ({float(row[target + CONFIDENCE]):.0%})"
        for target in classes
        if pd.notna(row.get(target + CONFIDENCE)) and target + PREDICTION in row
    ]
    return f"The model's guess: {', '.join(answers)}." if answers else ""


@dataclass(frozen=True)
class _State:
    """What a review needs to know of a project, which may have no labels and no model yet."""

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
        return self.annotations and extended_ledger(self.project, self.annotations)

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
        if len(names) != 1:
            raise InputError(
                f"Say which imagery {buildings.name} describes: --survey "
                f"{' or '.join(self.catalogue.surveys)}, or --image for a new one."
            )
        return str(names[0])

    def classes(self, buildings: Buildings) -> dict[str, list[str]]:
        params, predicted, classes = self.project.params, targets_of(buildings.frame), {}
        labels = self.annotations.relabelled(params) if self.annotations else {}
        for target in params.labels.targets:
            used = sorted(labels[target].dropna().unique()) if target in labels else []
            names = [*params.labels.classes.get(target, []), *(used or predicted.get(target, []))]
            classes[target] = list({name.casefold(): name for name in names}.values())
        return classes

    def labelled(self, survey: str | None) -> Any:
        if not self.annotations:
            return np.empty(0, object)
        roofs, is_done = self.annotations.roofs, self.annotations.labels.notna().all(axis=1)
        return roofs.geometry[is_done & (roofs.survey == survey)].to_numpy()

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
        rows = doubtful_labels(self.project, self.annotations, self.ledger, survey, self.predictions)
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
            rows.insert(0, key, clean_column(names).mask(names.str.fullmatch(r"-?[\d.]+,-?[\d.]+").to_numpy()).to_numpy())
        return Handout(rows.reset_index(drop=True), classes, hints, self.rasters(survey), survey, key)
