"""Choose the segmenter and its thresholds on the validation side, and calibrate its classes."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from roofsight_core.files import atomic_folder
from roofsight_core.progress import note
from roofsight_geo.footprints import measure_footprints
from roofsight_geo.instances import Separation
from roofsight_metrics.calibration import fit_weights, promise
from roofsight_metrics.detection import OUTLINES
from roofsight_models.hardware import choose_device
from roofsight_models.segment.checking import Found, best_separation, find_in_tiles, predict_tiles
from roofsight_models.segment.member import Segmenter
from roofsight_pipelines.choice import write_choice
from roofsight_pipelines.learning import read_labelled
from roofsight_pipelines.plan import read_plan
from roofsight_pipelines.project import CHIPS, FUSION, Project
from roofsight_pipelines.tiling import ground_for, load_segmenter, validation_tiles
from roofsight_serving.manifest import Dwellings


@dataclass(frozen=True)
class _Candidate:
    number: int
    flips: bool
    rule: Separation
    found: Found


def run(project: Project) -> None:
    note("Choosing thresholds on the validation side.")
    params, started, labelled = project.params, time.monotonic(), read_labelled(project)
    members, ground = read_plan(project, Segmenter).members, ground_for(labelled, project / CHIPS)
    tiles, which, first = ground.tiles, validation_tiles(ground.tiles), members[0]
    areas = shapely.area(measure_footprints(labelled.roofs.geometry[labelled.trains]).outlines)
    least_px = max(round(np.quantile(areas, 0.02) / 2 / first.pixel_m**2), 4)
    usual = Separation(building=0.5, interior=0.5, rim_px=first.rim_px, least_px=least_px)

    def candidate(number: int) -> _Candidate:
        network = load_segmenter(project, number, params.preset == "accurate")
        outputs = predict_tiles(network.to(choose_device(params.machine.device)), tiles, which)
        rule = usual if params.preset == "paper" else best_separation(tiles, which, outputs, usual)
        return _Candidate(number, network.flips, rule, find_in_tiles(tiles, which, outputs, rule))

    best = max(map(candidate, range(len(members))), key=lambda each: each.found.f1)
    sharpness, promises = 1.0, dict[str, Any]()
    for target in labelled.classes:
        chances, truth = (
            best.found.chances.reshape(-1, ground.classes).clip(1e-6),
            best.found.labels,
        )
        sharpness = float(fit_weights([np.log(chances)], truth)[0][0])
        odds, right = chances**sharpness, chances.argmax(axis=1) == truth
        made = promise(odds.max(axis=1) / odds.sum(axis=1), right, params.calibration.accuracy)
        promises[target] = [made]
    dwellings = Dwellings(pixel_m=first.pixel_m, separation=best.rule, sharpness=sharpness)
    title = f"{members[best.number].title} at {first.pixel_m:g} m" + ", with flips" * best.flips
    with atomic_folder(project / FUSION) as folder:
        write_choice(
            folder,
            started,
            used=[best.number],
            chosen={target: [title] for target in (OUTLINES, *labelled.classes)},
            promises=promises,
            flips=best.flips,
            dwellings=dwellings,
        )
