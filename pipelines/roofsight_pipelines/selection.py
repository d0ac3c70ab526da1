"""Pass a project's data through the gates, and select the buildings that train and test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from roofsight_core.errors import InputError
from roofsight_gates.annotations import check_fates, check_test_side
from roofsight_gates.classes import check_classes
from roofsight_gates.findings import Finding, refused
from roofsight_gates.inputs import check_footprints, check_imagery, check_layer
from roofsight_geo.footprints import measure_footprints
from roofsight_geo.layers import Layer
from roofsight_geo.matching import overlaps
from roofsight_geo.mosaic import Mosaic
from roofsight_geo.placement import place_chips
from roofsight_metrics.splits import TEST, TRAIN
from roofsight_pipelines.annotations import Annotations
from roofsight_pipelines.ledger import Ledger
from roofsight_pipelines.params import MARGIN, Params
from roofsight_pipelines.project import LEDGER
from roofsight_pipelines.surveys import Survey


@dataclass(frozen=True)
class Selection:
    roofs: Any
    """``building``, ``survey``, ``side``, ``block`` and the outline."""
    labels: Any
    left_out: dict[str, int]
    findings: list[Finding]


def check_survey(
    survey: Survey, mosaic: Mosaic, layers: Sequence[Layer], params: Params
) -> list[Finding]:
    findings = check_imagery(mosaic, params.gate.coarsest_m)
    for layer in layers:
        findings += check_layer(layer)
        if not refused(findings):
            footprints = measure_footprints(layer.frame.geometry).shifted(survey.shift)
            findings += check_footprints(layer.name, footprints, mosaic)
    return findings


def select_buildings(
    annotations: Annotations,
    ledger: Ledger,
    imagery: Mapping[str, tuple[Survey, Mosaic]],
    params: Params,
) -> Selection:
    roofs, labels = annotations.roofs, annotations.relabelled(params)
    roofs = roofs.assign(side=ledger.sides(roofs), block=ledger.blocks_of(roofs))
    labelled = labels.notna().any(axis=1).to_numpy()
    if roofs.side[labelled].isna().any():
        raise InputError(
            f"Some labels lie in blocks that {LEDGER} lacks. `roofsight train` adds them."
        )

    footprints = measure_footprints(roofs.geometry)
    covered = np.zeros(len(roofs), bool)
    for name, (survey, mosaic) in imagery.items():
        rows = np.flatnonzero(roofs.survey == name)
        covered[rows[place_chips(mosaic, footprints[rows].shifted(survey.shift), 1.0).building]] = (
            True
        )

    # Whatever their survey: a test roof before the storm gives away the same roof after it.
    is_test = (roofs.side == TEST).to_numpy()
    chips = footprints.rectangles(params.chips.grow * (1 + 2 * MARGIN))
    chips[(roofs.side != TRAIN).to_numpy()] = None
    shown = overlaps(chips, shapely.make_valid(footprints[is_test & labelled].polygons()))
    leaks = np.isin(np.arange(len(roofs)), shown.left[shown.of_right > params.split.max_overlap])

    usable = labelled & covered
    trains = ((roofs.side == TRAIN) & ~leaks).to_numpy()
    findings = check_fates(annotations.fates)
    if annotations.respelt:
        names = ", ".join(f"'{name}'" for name in annotations.respelt[:10])
        message = f"Read {names} as the class with the same letters in another case."
        findings.append(Finding("Each class has one spelling", "warning", message))
    findings += check_classes(
        labels[usable], trains[usable], params.relabel, params.gate.min_per_class
    )
    if not refused(findings):
        findings += check_test_side(labels[usable], is_test[usable])
    left_out = {
        "unlabelled": int((~labelled).sum()),
        "off_the_imagery": int((labelled & ~covered).sum()),
        "showing_a_test_roof": int((usable & leaks).sum()),
    }
    kept, columns = usable & ~leaks, ["building", "survey", "side", "block", "geometry"]
    return Selection(
        roofs.loc[kept, columns].reset_index(drop=True),
        labels[kept].reset_index(drop=True),
        left_out,
        findings,
    )
