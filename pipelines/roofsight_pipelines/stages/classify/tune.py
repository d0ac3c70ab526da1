"""Decide which networks to train: the preset's own, a size that suffices, or a search."""

import time
from typing import Any

import numpy as np
import optuna

from roofsight_core.digests import data_digest
from roofsight_core.progress import note
from roofsight_geo.footprints import measure_footprints
from roofsight_geo.rasters import HEIGHTS, IMAGE
from roofsight_models.classify.member import Member
from roofsight_models.classify.network import build_network
from roofsight_models.classify.sizing import probe_mistakes, smallest_sufficient
from roofsight_models.tuning import Attempt, Tuner
from roofsight_models.weights import find_weights
from roofsight_models.workshop import Workshop
from roofsight_pipelines import presets
from roofsight_pipelines.learning import (
    Labelled,
    finest_m,
    load_array,
    read_labelled,
    shown_by_source,
    write_chips,
)
from roofsight_pipelines.plan import examples_for
from roofsight_pipelines.presets import FAST_SIZES, chosen
from roofsight_pipelines.project import Project
from roofsight_pipelines.searching import search_networks, trial_loss, write_plan

_PROBED = 400
_SEARCHED_SIZES = (64, 96, 112, 128)


def run(project: Project) -> None:
    params, labelled = project.params, read_labelled(project)
    sources = [source for source in (IMAGE, HEIGHTS) if labelled.roofs[source].any()]
    count = int(labelled.trains.sum())
    for backbone in presets.backbones(params):  # Learn of missing weights before any work.
        find_weights(backbone, project.weights)

    def choose(workshop: Workshop, tuner: Tuner) -> list[Member]:
        if params.preset == "paper":
            return presets.paper_members(params, sources, count)
        if params.preset == "accurate":
            return [m for s in sources for m in _search(project, labelled, s, workshop, tuner)]
        sizes = {source: _size(project, labelled, source, workshop, tuner) for source in sources}
        return [
            presets.member_for(params, source, backbone, size, count)
            for source, size in sizes.items()
            for backbone in presets.backbones(params)
        ]

    def views(members: list[Member]) -> object:
        return [view.model_dump() for view in dict.fromkeys(member.view for member in members)]

    write_plan(project, labelled.classes, choose, views)


def _size(
    project: Project, labelled: Labelled, source: str, workshop: Workshop, tuner: Tuner
) -> int:
    params = project.params
    if params.chips.size != "auto" or source == HEIGHTS:
        return chosen(params.chips.size, FAST_SIZES[0])
    # No size is tried whose extra pixels the imagery could not fill.
    longest = np.linalg.norm(measure_footprints(labelled.roofs.geometry).axes, axis=2).max(axis=1)
    held_px = (
        np.median(longest)
        * presets.view_for(params, source, 64).grow
        / finest_m(project, labelled.roofs)
    )
    sizes = [
        size
        for size, below in zip(FAST_SIZES, (0, *FAST_SIZES), strict=False)
        if held_px > 1.2 * below
    ]
    if len(sizes) == 1:
        return sizes[0]

    note("Finding the chip size that the task needs.")
    rows = np.sort(
        np.random.default_rng(params.train.seed).permutation(len(labelled.roofs))[:_PROBED]
    )
    roofs, folder = labelled.roofs.iloc[rows].reset_index(drop=True), workshop.folder / "probe"
    member = presets.member_for(params, source, presets.backbones(params)[0], sizes[-1], len(rows))
    write_chips(project, roofs, [member.view], folder)
    if not (shown := shown_by_source(folder)[source]).any():
        return sizes[0]
    chips = member.view.middle(load_array(folder, member.view.name))[shown]
    network = build_network(
        member, labelled.classes, find_weights(member.backbone, project.weights)
    )
    facts = (labelled.numbers[rows][shown], roofs.block.to_numpy()[shown], workshop.device)
    mistakes = []
    for number, size in enumerate(sizes):
        started = time.monotonic()
        mistakes.append(probe_mistakes(network, chips, size, *facts))
        error, seconds = float(mistakes[-1].sum(axis=0).mean()), time.monotonic() - started
        tuner.on_trial(Attempt("chip size", number, {"size": size}, "probe error", error, seconds))
    return smallest_sufficient(sizes, mistakes)


def _search(
    project: Project, labelled: Labelled, source: str, workshop: Workshop, tuner: Tuner
) -> list[Member]:
    params, backbones = project.params, presets.backbones(project.params)
    train, count = params.train, int(labelled.trains.sum())
    sizes = _SEARCHED_SIZES if params.chips.size == "auto" else (params.chips.size,)

    def member(point: dict[str, Any]) -> Member:
        rate = chosen(
            train.learning_rate, presets.usual_rate(point["backbone"]) * point["rate_factor"]
        )
        varied = {
            "shift_m": train.shift_m * point["shift_factor"],
            "light": train.light * point["light_factor"],
        }
        return presets.member_for(
            params, source, point["backbone"], point["size"], count, learning_rate=rate, **varied
        )

    def objective(trial: optuna.Trial) -> float:
        trial.suggest_categorical("backbone", backbones)
        trial.suggest_categorical("size", sizes)
        for factor in ("rate_factor", "shift_factor", "light_factor"):
            trial.suggest_float(factor, 0.4, 2.5, log=True)
        candidate = member(trial.params)
        if not (folder := workshop.folder / data_digest(candidate.view.model_dump())[:16]).exists():
            write_chips(project, labelled.roofs, [candidate.view], folder)
        examples = examples_for(candidate, labelled, folder)
        return trial_loss(trial, workshop, candidate, examples, candidate.epochs)

    # Known good starting points: each backbone at its own size, then the first one larger.
    starts = [(name, 112 if "patch14" in name else 64) for name in backbones] + [
        (backbones[0], 128)
    ]
    usual = dict.fromkeys(("rate_factor", "shift_factor", "light_factor"), 1.0)
    points = dict.fromkeys((name, size if size in sizes else sizes[0]) for name, size in starts)
    first = [usual | {"backbone": name, "size": size} for name, size in points]
    best = search_networks(project, labelled, tuner, f"{source} network", objective, first)
    # The runners-up go along, so that calibration can allow for the luck of the winners.
    return [member(point) for point in best[: 2 * params.tune.keep]]
