"""Decide the ground resolution, and which segmenters to train."""

from typing import Any

import numpy as np
import optuna
import shapely

from roofsight_geo.footprints import measure_footprints
from roofsight_geo.rasters import HEIGHTS
from roofsight_geo.views import View
from roofsight_models.segment.member import Segmenter
from roofsight_models.segment.training import ROUNDS
from roofsight_models.tuning import Tuner
from roofsight_models.weights import find_weights
from roofsight_models.workshop import Workshop
from roofsight_pipelines import presets
from roofsight_pipelines.learning import Labelled, finest_m, read_labelled
from roofsight_pipelines.presets import chosen
from roofsight_pipelines.project import Project
from roofsight_pipelines.searching import search_networks, trial_loss, write_plan
from roofsight_pipelines.tiling import Tiling, ground_for, write_tiles

_BUILDING_PX = {"fast": 36, "accurate": 48, "paper": np.inf}
"""How wide a usual building is made, as far as the imagery allows."""
_USUAL_STEPS, _BUILDINGS_FOR_THAT, _CROP_PX = 800, 1500, 192


def run(project: Project) -> None:
    labelled = read_labelled(project)
    members = [_member(project, labelled, name) for name in presets.backbones(project.params)]
    for backbone in filter(None, (member.pretrained for member in members)):
        find_weights(backbone, project.weights)

    def choose(workshop: Workshop, tuner: Tuner) -> list[Segmenter]:
        is_searched = project.params.preset == "accurate"
        return _search(project, labelled, members, workshop, tuner) if is_searched else members

    write_plan(project, labelled.classes, choose, lambda each: Tiling.of(each[0]).model_dump())


def _member(project: Project, labelled: Labelled, backbone: str) -> Segmenter:
    params, roofs = project.params, labelled.roofs
    own, train, as_paper = params.segment, params.train, params.preset == "paper"
    outlines = measure_footprints(roofs.geometry[labelled.trains]).outlines
    wide_m = float(np.sqrt(np.median(shapely.area(outlines))))
    pixel_m = chosen(
        own.pixel_m, round(max(finest_m(project, roofs), wide_m / _BUILDING_PX[params.preset]), 2)
    )
    steps = _USUAL_STEPS * np.clip(len(outlines) / _BUILDINGS_FOR_THAT, 1, 16) ** 0.5
    layers: Any = ["rgb", "ndsm"] if roofs[HEIGHTS].any() and not as_paper else ["rgb"]
    return Segmenter(
        views=[View(layers=each, crop="window", size=own.window, grow=1) for each in layers],
        pixel_m=pixel_m,
        rim_px=1 if as_paper else int(np.clip(round(wide_m / pixel_m / 12), 1, 16)),
        backbone=backbone,
        recipe="paper" if as_paper else "fast",
        losses=own.losses,
        steps=chosen(own.steps, round(steps, -2) * (1 if params.preset == "fast" else 2)),
        batch_size=chosen(own.batch_size, 4 if as_paper else 8),
        crop_px=min(_CROP_PX, own.window // 2),
        learning_rate=chosen(train.learning_rate, 1e-4 if as_paper else 2e-4),
        **train.model_dump(include={"weight_decay", "light", "precision", "seed"}),
    )


def _search(
    project: Project, labelled: Labelled, usual: list[Segmenter], workshop: Workshop, tuner: Tuner
) -> list[Segmenter]:
    by_name, folder = {member.backbone: member for member in usual}, workshop.folder / "tiles"
    write_tiles(project, labelled.roofs, Tiling.of(usual[0]), folder)

    def member(point: dict[str, Any]) -> Segmenter:
        base = by_name[point["backbone"]]
        rate = chosen(project.params.train.learning_rate, base.learning_rate * point["rate_factor"])
        light = base.light * point["light_factor"]
        return base.model_copy(update={"learning_rate": rate, "light": light})

    def objective(trial: optuna.Trial) -> float:
        trial.suggest_categorical("backbone", list(by_name))
        for factor in ("rate_factor", "light_factor"):
            trial.suggest_float(factor, 0.4, 2.5, log=True)
        ground = ground_for(labelled, folder)
        return trial_loss(trial, workshop, member(trial.params), ground, ROUNDS)

    first = [{"backbone": name, "rate_factor": 1.0, "light_factor": 1.0} for name in by_name]
    return [member(search_networks(project, labelled, tuner, "segmenter", objective, first)[0])]
