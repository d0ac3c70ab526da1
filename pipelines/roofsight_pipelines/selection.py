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
from roofsight_gates.inputs import check_layer, check_placement, check_rasters
from roofsight_geo.coverage import Coverage
from roofsight_geo.footprints import Footprints, measure_footprints
from roofsight_geo.layers import Layer
from roofsight_geo.matching import only, overlaps, same_ground
from roofsight_geo.placement import rows_on
from roofsight_geo.rasters import HEIGHTS, IMAGE, Rasters
from roofsight_metrics.detection import BUILDING, OUTLINES
from roofsight_metrics.splits import HOLDOUT, TEST, TRAIN, VALIDATION
from roofsight_pipelines.annotations import Annotations
from roofsight_pipelines.grounds import share_ground
from roofsight_pipelines.ledger import Ledger
from roofsight_pipelines.params import Params
from roofsight_pipelines.presets import view_for
from roofsight_pipelines.project import LEDGER
from roofsight_pipelines.tables import GROUND, PLACE


@dataclass(frozen=True)
class Selection:
    roofs: Any
    """The columns of ``PLACE``, and whether each source covers it."""
    labels: Any
    left_out: dict[str, int]
    findings: list[Finding]


def check_survey(rasters: Rasters, layers: Sequence[Layer], params: Params) -> list[Finding]:
    if (params.task == "spectral") != (rasters.cube is not None):
        raise InputError(
            "--task spectral learns from a --cube or a library, and no other task can."
        )
    findings = check_rasters(rasters, params.gate.coarsest_m)
    for layer in layers:
        findings += check_layer(layer)
        if not refused(findings):
            findings += check_placement(
                layer.name, measure_footprints(layer.frame.geometry), rasters
            )
    return findings


def select_buildings(
    annotations: Annotations,
    ledger: Ledger,
    surveys: Mapping[str, Rasters],
    params: Params,
) -> Selection:
    roofs, labels = annotations.roofs, annotations.relabelled(params)
    roofs = roofs.assign(side=ledger.sides(roofs), block=ledger.blocks_of(roofs))
    labelled, segments = annotations.labelled(params, labels).to_numpy(), params.task == "segment"
    if roofs.side[labelled].isna().any():
        raise InputError(
            f"Some labels lie in blocks that {LEDGER} lacks. `roofsight train` adds them."
        )

    footprints = measure_footprints(roofs.geometry)
    roofs = roofs.assign(**_coverage(roofs, footprints, surveys))
    if segments and not roofs[IMAGE].any():
        raise InputError("A segmenter learns from imagery, and from heights only beside it.")
    covered = roofs[IMAGE if roofs[IMAGE].any() else HEIGHTS].to_numpy()

    # Whatever their survey: a test roof before the storm gives away the same roof after it.
    is_test, view = (roofs.side == TEST).to_numpy(), view_for(params, IMAGE, 64)
    chips = view.frames(footprints)[0].rectangles(view.grow * view.shape(True)[0] / view.size)
    chips[(roofs.side != TRAIN).to_numpy() | (params.task != "classify")] = None  # No chips there.
    shown = overlaps(chips, shapely.make_valid(footprints[is_test & labelled].polygons()))
    leaks = np.isin(np.arange(len(roofs)), shown.left[shown.of_right > params.split.max_overlap])

    usable = labelled & covered
    trains = ((roofs.side == TRAIN) & ~leaks).to_numpy()
    findings = check_fates(annotations.fates)
    if annotations.respelt:
        names = ", ".join(f"'{name}'" for name in annotations.respelt[:10])
        message = f"Read {names} as the class with the same letters in another case."
        findings.append(Finding("Each class has one spelling", "warning", message))
    if params.labels.targets:
        findings += check_classes(
            labels[usable & ~roofs.held_out],
            trains[usable & ~roofs.held_out],
            params.relabel,
            1 if params.task == "spectral" else params.gate.min_per_class,  # One has many pixels.
        )
    if not refused(findings):
        judged = labels if params.labels.targets else labels.assign(**{OUTLINES: BUILDING})
        findings += check_test_side(judged[usable], is_test[usable])
    learned = only(
        roofs.geometry.to_numpy(), usable & ~leaks & roofs.side.isin([TRAIN, VALIDATION])
    )
    known = same_ground(only(roofs.geometry.to_numpy(), roofs.side == HOLDOUT), learned)
    left_out = {
        "unlabelled": int((~labelled).sum()),
        "off_the_rasters": int((labelled & ~covered).sum()),
        "showing_a_test_roof": int((usable & leaks).sum()),
        "held_out_but_learned_in_another_survey": int((usable & known).sum()),
    }
    kept, columns = usable & ~leaks & ~known, [*PLACE, IMAGE, HEIGHTS]
    if segments:
        roofs[GROUND], columns = b"", [*columns, GROUND]
        for name, own in roofs[kept].groupby("survey"):
            dropped = annotations.dropped.outline[annotations.dropped.survey == name]
            unclear = np.concatenate([roofs.geometry[~kept & (roofs.survey == name)], dropped])
            stated = [area for owner, area in annotations.areas if owner == name]
            shares, finding = share_ground(name, own, unclear, stated)
            roofs.loc[own.index, GROUND] = shares
            findings.append(finding)
    return Selection(
        roofs.loc[kept, columns].reset_index(drop=True),
        labels[kept].reset_index(drop=True),
        left_out,
        findings,
    )


def _coverage(roofs: Any, footprints: Footprints, surveys: Mapping[str, Rasters]) -> dict[str, Any]:
    """For each source, the buildings that lie on its rasters."""
    covered = {source: np.zeros(len(roofs), bool) for source in (IMAGE, HEIGHTS)}
    has_imagery = any(rasters.picture for rasters in surveys.values())
    for name, rasters in surveys.items():
        if has_imagery and not rasters.picture:
            raise InputError(
                f"Survey '{name}' has no imagery and another has. A model that learns from imagery "
                "judges only what imagery shows, so give every survey an --image, or none."
            )
        rows = np.flatnonzero(roofs.survey == name)
        for source, mosaic in (
            (IMAGE, rasters.picture),
            (HEIGHTS, rasters.heights and rasters.heights.surface),
        ):
            if mosaic:
                covered[source][rows[rows_on(mosaic, footprints[rows], rasters.shift)]] = True
        if rasters.cube:  # A pixel that is mixed with the surroundings would teach those.
            coverage = Coverage(rasters.main, footprints[rows].shifted(rasters.shift))
            covered[IMAGE][rows] = [
                any(c.is_pure for c in coverage.of(n)) for n in range(len(rows))
            ]
    return covered
