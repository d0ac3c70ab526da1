"""What a project wants a person to look at: buildings worth labelling, and doubtful labels."""

from typing import Any

import numpy as np
import pandas as pd

from roofsight_core.errors import InputError
from roofsight_core.progress import counted, note
from roofsight_geo.crs import Ints
from roofsight_geo.footprints import Footprints, measure_footprints
from roofsight_geo.inventory import PROBABILITY, STATUS, UNJUDGED, Status, targets_of
from roofsight_geo.labels import respell
from roofsight_geo.layers import Layer
from roofsight_geo.matching import first_copies, same_ground
from roofsight_geo.placement import rows_on
from roofsight_geo.rasters import Rasters
from roofsight_metrics.sampling import candidates, diverse, doubt_of
from roofsight_metrics.splits import TEST, TRAIN, VALIDATION
from roofsight_models.classify.suspects import second_opinions
from roofsight_pipelines.annotations import Annotations
from roofsight_pipelines.describing import describe_roofs
from roofsight_pipelines.ledger import Ledger
from roofsight_pipelines.project import Project
from roofsight_pipelines.surveys import open_survey, read_catalogue

_LEAST_LABELS, _MOST_LABELS = 30, 5000


def choose_queue(
    project: Project,
    layer: Layer,
    rasters: Rasters,
    labelled: Any,
    ledger: Ledger | None,
    count: int,
    seed: int,
) -> Ints:
    """Rows of ``layer``, the most useful first. ``labelled`` are outlines that need no label."""
    frame, footprints = layer.frame, measure_footprints(layer.frame.geometry)
    is_open = np.zeros(len(frame), bool)
    is_open[rows_on(rasters.main, footprints, rasters.shift)] = True
    if not is_open.any():
        raise InputError(f"{layer.name} does not overlap the survey's rasters. Check --survey.")
    is_open &= ~_on_the_test_side(footprints, ledger)
    is_open &= ~same_ground(footprints.polygons(), labelled)
    doubt, status = None, frame[STATUS] if STATUS in frame else pd.Series("", frame.index)
    is_open &= ~status.isin([*UNJUDGED, Status.PARTIAL]).to_numpy()
    columns = [
        [t + PROBABILITY + c for c in own] for t, own in targets_of(frame).items() if own[1:]
    ]
    rows = np.flatnonzero(is_open)
    if columns:
        chances = [frame[names].iloc[rows].astype(float).fillna(0).to_numpy() for names in columns]
        doubt = doubt_of(chances, status.iloc[rows].isin([Status.UNFAMILIAR]).to_numpy())
    near = candidates(doubt, len(rows), count, seed)
    near = near[first_copies(footprints[rows[near]].polygons()) == np.arange(len(near))]
    shown, features = describe_roofs(project, rasters, footprints[rows[near]])
    if not len(near := near[shown]):
        raise InputError(
            f"Every building of {layer.name} that can be seen is labelled or on the test side."
        )
    if len(near) < count:
        note(f"Only {counted(len(near), 'building')} can be reviewed.")
    picked = diverse(features, None if doubt is None else doubt[near], count, seed)
    return np.asarray(rows[near[picked]])


def _on_the_test_side(footprints: Footprints, ledger: Ledger | None) -> Any:
    if ledger is None:
        return np.zeros(len(footprints), bool)
    places = pd.DataFrame(footprints.centre, columns=["lon", "lat"])
    sides = ledger.sides(places.assign(wanted=None, building="", held_out=False))
    return (sides == TEST).to_numpy()


def doubtful_labels(
    project: Project, annotations: Annotations, ledger: Ledger, survey: str, predictions: Any
) -> Any:
    """A row for each label of the survey, the most doubtful first. None if there are too few.

    ``predictions`` gives the champion's inventory columns for some buildings, or None.
    """
    roofs = annotations.roofs.assign(side=ledger.sides(annotations.roofs))
    labels = annotations.relabelled(project.params)
    rows = np.flatnonzero((roofs.survey == survey) & labels.notna().any(axis=1))
    if len(rows) < _LEAST_LABELS:
        return None
    if len(rows) > _MOST_LABELS:
        note(f"Only the {_MOST_LABELS:,} newest buildings' labels are checked.")
    rows = rows[-_MOST_LABELS:]
    rasters = open_survey(project, survey, read_catalogue(project).surveys[survey])
    shown, features = describe_roofs(
        project, rasters, measure_footprints(roofs.geometry.iloc[rows])
    )
    roofs, labels, parts = roofs.iloc[rows[shown]], labels.iloc[rows[shown]], []
    champion = predictions(roofs) if len(roofs) else None
    for target, column in labels.items():
        known = column.notna().to_numpy()
        codes, classes = pd.factorize(column[known], sort=True)
        if len(classes) < 2:
            continue
        teaches = roofs.side[known].isin([TRAIN, VALIDATION]).to_numpy()
        chances = second_opinions(features[known], codes, teaches)
        if champion is not None and (own := targets_of(champion).get(target)):
            names = respell(pd.Series(own, dtype=object), classes)
            theirs = champion.loc[known, [target + PROBABILITY + c for c in own]].set_axis(
                names, axis=1
            )
            theirs = theirs.reindex(columns=classes).to_numpy(float)
            chances = np.where(
                np.isnan(theirs), chances, np.sqrt((chances + 0.01) * (theirs + 0.01))
            )
            chances /= chances.sum(axis=1, keepdims=True)
        parts.append(
            roofs[known][["building", "side", "geometry"]].assign(
                target=target,
                label=column[known],
                likelier=classes[chances.argmax(axis=1)],
                doubt=(1 - chances[np.arange(len(codes)), codes]).round(4),
            )
        )
    return pd.concat(parts).sort_values("doubt", ascending=False, kind="stable") if parts else None
