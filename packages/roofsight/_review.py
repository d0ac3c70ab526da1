"""``review``."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Unpack

import geopandas as gpd
import numpy as np
import pandas as pd

from roofsight._labelling import Handout, check_handout, drafted_handout, to_label
from roofsight._options import RasterArguments, parse_rasters
from roofsight._review_state import ReviewState
from roofsight_core.errors import InputError
from roofsight_core.files import StrPath
from roofsight_gates.findings import enforce
from roofsight_geo.inventory import (
    CHANCE,
    CONFIDENCE,
    DRAW,
    PREDICTION,
    QUEUE,
    STRATUM,
    UNJUDGED,
    with_columns,
)
from roofsight_geo.layers import LayerSource, files_of
from roofsight_geo.rasters import RasterOptions, open_rasters
from roofsight_metrics.sampling import at_random
from roofsight_pipelines.project import open_project
from roofsight_risk.buildings import Buildings, open_buildings
from roofsight_risk.zones import open_zones

MOST_REVIEWED = 5000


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
    if opened.params.task == "spectral" and not random:
        raise InputError("Spectra cannot be labelled by eye. --random draws roofs to visit.")
    if not opened.params.labels.targets or (opened.params.task == "segment" and not random):
        raise InputError(
            "A segmenter learns from ground on which every building is drawn. Mend its outlines "
            "for some area in QGIS, and add them with --labelled-area."
        )
    path, inputs = None if out is None else Path(out), files_of(inventory, zones)
    doubted = path.with_stem(f"{path.stem}-suspects") if path and suspects and not random else None
    for each in filter(None, (path, doubted)):
        check_handout(each, overwrite, inputs)
    if options.sources and inventory is None:
        raise InputError(
            "Name an inventory of that imagery, or add it to the project with its footprints: "
            "`roofsight add --survey NAME --image R --footprints FILE`."
        )
    state = ReviewState(opened)
    buildings = open_buildings(
        state.footprints(survey) if inventory is None else inventory, options.assume_crs
    )
    name = None if options.sources else state.survey_of(buildings, survey, inventory is None)
    shown = open_rasters(options) if name is None else state.rasters(name)
    if options.sources:
        # Imported here, since a survey's own rasters have passed, and need not wait for it.
        from roofsight_gates.inputs import check_rasters

        enforce(check_rasters(shown, opened.params.gate.coarsest_m))
    classes = state.classes(buildings)
    if random:
        chosen = _sample(buildings, count, seed, zones, zone_column, options.assume_crs)
        hints = [""] * len(chosen)  # The model's answer would sway a check of the model.
    else:
        from roofsight_pipelines.reviewing import choose_queue  # It loads torch.

        buildings = buildings if inventory is not None else state.scored(buildings, str(name))
        labelled = state.labelled(name or survey)
        rows = choose_queue(opened, buildings, shown, labelled, state.ledger, count, seed)
        chosen = with_columns(buildings.frame.iloc[rows], {DRAW: [QUEUE] * len(rows)})
        hints = [_opinion(row, classes) for row in chosen.to_dict("records")]
    key = opened.params.labels.id_column
    handout = Handout(chosen, classes, hints, shown, name or survey, buildings.find(key))
    result = to_label(handout)
    if path is None:
        return result
    with ExitStack() as drafts:
        put_in_place = drafts.enter_context(drafted_handout(handout, result, path))
        if doubted and name and (listed := state.suspects(name, classes)):
            written = drafts.enter_context(drafted_handout(listed, to_label(listed), doubted))()
            result.attrs |= {"suspects": str(written), "suspected": len(listed.hints)}
        written = put_in_place()
    page = written.with_suffix(".html")
    result.attrs |= {"path": str(written), "page": str(page), "survey": handout.survey}
    return result


def _sample(buildings: Buildings, count: int, seed: int, *zoning: Any) -> gpd.GeoDataFrame:
    zones = open_zones(buildings, *zoning)
    rows = np.flatnonzero(
        ~buildings.seen & ~buildings.has_status(*UNJUDGED) & buildings.sites.placed
    )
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
