"""Score a project's test side with a bundle, through the scoring engine."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import shapely

from roofsight_geo.footprints import measure_footprints
from roofsight_geo.ground_grid import grid_over
from roofsight_geo.inventory import CONFIDENCE, PREDICTION, STATUS
from roofsight_geo.matching import overlaps
from roofsight_geo.rasters import Rasters
from roofsight_metrics.detection import OUTLINES, paired, score_outlines, with_classes
from roofsight_metrics.scores import NOTHING, Scores, score_labels
from roofsight_pipelines.project import Project
from roofsight_pipelines.surveys import by_survey
from roofsight_pipelines.tables import GROUND, labels_of
from roofsight_serving.dwellings import DwellingJob, find_dwellings
from roofsight_serving.engine import Execution, Local
from roofsight_serving.fitting import rasters_for, whites_for
from roofsight_serving.found import as_inventory
from roofsight_serving.manifest import Manifest
from roofsight_serving.roofs import roof_job, score_footprints
from roofsight_serving.runtime import Network

_WHERE = ["survey", "side", "block", "geometry"]


def predict_buildings(
    project: Project, manifest: Manifest, network: Network, roofs: Any, heights: bool = True
) -> Any:
    """The inventory's columns for ``roofs``, each scored on the imagery of its own survey."""
    parts = []
    for rows, rasters in _by_survey(project, manifest, roofs, heights):
        job = roof_job(manifest, rasters)
        footprints = measure_footprints(rows.geometry)
        columns = score_footprints(manifest, job, footprints, _strictly(network))
        parts.append(pd.DataFrame(columns).set_axis(rows.index))
    return pd.concat(parts).loc[roofs.index]


def answer_buildings(
    project: Project, manifest: Manifest, network: Network, roofs: Any, heights: bool = True
) -> Any:
    """A row for each target and building: where it is, ``label``, ``predicted``, ``confidence``
    and ``status``. A segmenter also has rows for what it found wrongly or missed."""
    if manifest.dwellings:
        parts = [
            answers
            for rows, rasters in _by_survey(project, manifest, roofs, heights)
            for answers in _found(manifest, network, rasters, rows)
        ]
        return pd.concat(parts, ignore_index=True)
    predictions = predict_buildings(project, manifest, network, roofs, heights)
    parts = [
        roofs[_WHERE].assign(
            target=target,
            label=column,
            predicted=predictions[target + PREDICTION].astype(object),
            confidence=predictions[target + CONFIDENCE],
            status=predictions[STATUS],
        )
        for target, column in labels_of(roofs).items()
    ]
    return pd.concat(parts, ignore_index=True).dropna()


def score_answers(answers: Any, manifest: Manifest) -> dict[str, Scores]:
    return {
        target: score_outlines(rows, manifest.judged[target], rows.block)
        if manifest.dwellings
        else score_labels(rows.label, rows.predicted, manifest.classes[target], rows.block)
        for target, rows in answers.groupby("target", sort=False)
        if (rows.label != NOTHING).any()
    }


def _strictly(network: Network) -> Execution:
    return Execution(Local(network), most_damage=None)


def _by_survey(
    project: Project, manifest: Manifest, roofs: Any, heights: bool
) -> Iterator[tuple[Any, Rasters]]:
    for rows, _, rasters in by_survey(project, roofs):
        rasters = rasters_for(manifest.inputs, rasters)
        is_read = heights and manifest.inputs.reads_heights
        yield roofs.iloc[rows], rasters if is_read else replace(rasters, heights=None)


def _found(manifest: Manifest, network: Network, rasters: Rasters, roofs: Any) -> Iterator[Any]:
    """``row`` is the index in ``roofs`` of the building, or of the one on whose ground it lies."""
    assert manifest.dwellings
    grid, shares = (
        grid_over(rasters.main, manifest.dwellings.pixel_m),
        shapely.from_wkb(roofs[GROUND]),
    )
    job = DwellingJob(rasters, manifest, whites_for(manifest.inputs, rasters), grid)
    found = find_dwellings(job, _strictly(network), np.asarray(shares))
    table = as_inventory(job, found, roofs.crs)
    truth, shares = (
        shapely.make_valid(grid.from_lonlat(np.asarray(each))) for each in (roofs.geometry, shares)
    )
    # As in classifying, a building that the imagery hardly shows is not held against the model.
    shown = overlaps(truth, found.covers)
    is_shown = np.bincount(shown.left, shown.of_left, len(truth)) >= 0.5
    on = overlaps(found.outlines, shares[is_shown]).sort_values("of_left", kind="stable")
    owner = on.groupby("left").right.last().reindex(range(len(table)), fill_value=0).to_numpy()
    counts = np.bincount(on.left, on.of_left, len(table)) > 0.5
    pairs, roofs = paired(truth[is_shown], found.outlines, counts), roofs[is_shown]
    place = roofs[_WHERE].iloc[
        np.where(pairs.true >= 0, pairs.true, np.append(owner, 0)[pairs.found])
    ]
    place = place.reset_index(names="row")
    place.loc[pairs.true < 0, "geometry"] = table.geometry.to_numpy()[pairs.found[pairs.true < 0]]
    answers = table.reindex(pairs.found).reset_index(drop=True)
    pairs = place.join(pairs).assign(status=answers[STATUS].astype(object))
    yield with_classes(pairs.assign(target=OUTLINES, confidence=np.nan))
    for target, labels in labels_of(roofs).items():
        if target in manifest.classes:
            rows = pairs.assign(target=target, confidence=answers[target + CONFIDENCE])
            yield with_classes(rows, labels, table[target + PREDICTION].astype(object))
