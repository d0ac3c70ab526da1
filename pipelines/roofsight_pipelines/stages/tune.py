"""Decide which networks to train: the preset's own, a size that suffices, or a search."""

import time
from typing import Any

import numpy as np
import optuna

from roofsight_core.digests import data_digest
from roofsight_core.errors import InputError
from roofsight_core.files import write_json
from roofsight_core.progress import note
from roofsight_geo.footprints import measure_footprints
from roofsight_geo.rasters import HEIGHTS, IMAGE
from roofsight_models.classify.member import Member
from roofsight_models.classify.sizing import probe_mistakes, smallest_sufficient
from roofsight_models.classify.workshop import Diverged, Workshop, build_network
from roofsight_models.loop import Epoch
from roofsight_models.tuning import Attempt, Tuner
from roofsight_models.weights import find_weights
from roofsight_pipelines import presets
from roofsight_pipelines.learning import (
    Labelled,
    load_array,
    read_labelled,
    shown_by_source,
    write_chips,
)
from roofsight_pipelines.plan import Plan, examples_for, open_workshop
from roofsight_pipelines.presets import FAST_SIZES, chosen
from roofsight_pipelines.project import PLAN, VIEWS, Project
from roofsight_pipelines.surveys import open_survey, read_catalogue
from roofsight_pipelines.tracking import tracked_training

_PROBED = 400
_SEARCHED_SIZES = (64, 96, 112, 128)


def run(project: Project) -> None:
    params, labelled, started = project.params, read_labelled(project), time.monotonic()
    sources = [source for source in (IMAGE, HEIGHTS) if labelled.roofs[source].any()]
    count = int(labelled.trains.sum())
    for backbone in presets.backbones(params):  # Learn of missing weights before any work.
        find_weights(backbone, project.weights)
    with project.training():
        workshop = open_workshop(project, labelled.classes)
        key = data_digest(
            [workshop.folder.name, params.model_dump(include={"preset", "chips", "train", "tune"})]
        )
        with tracked_training(project, key) as log:
            tuner = Tuner(workshop.folder / f"{key[:16]}.db", params.train.seed, log.trial)
            if params.preset == "paper":
                members = presets.paper_members(params, sources, count)
            elif params.preset == "accurate":
                members = [
                    m for s in sources for m in _search(project, labelled, s, workshop, tuner)
                ]
            else:
                sizes = {s: _size(project, labelled, s, workshop, tuner) for s in sources}
                members = [
                    presets.member_for(params, source, backbone, size, count)
                    for source, size in sizes.items()
                    for backbone in presets.backbones(params)
                ]
    plan = Plan(
        key=key,
        classes=labelled.classes,
        members=members,
        seconds=round(time.monotonic() - started, 1),
    )
    write_json(project / PLAN, plan.model_dump())
    write_json(
        project / VIEWS, [view.model_dump() for view in dict.fromkeys(m.view for m in members)]
    )


def _size(
    project: Project, labelled: Labelled, source: str, workshop: Workshop, tuner: Tuner
) -> int:
    params = project.params
    if params.chips.size != "auto" or source == HEIGHTS:
        return chosen(params.chips.size, FAST_SIZES[0])
    # No size is tried whose extra pixels the imagery could not fill.
    surveys = read_catalogue(project).surveys
    mosaics = (
        open_survey(project, name, surveys[name]).main for name in labelled.roofs.survey.unique()
    )
    finest_m = min(mosaic.rasters[0].resolution_m() for mosaic in mosaics)
    longest = np.linalg.norm(measure_footprints(labelled.roofs.geometry).axes, axis=2).max(axis=1)
    held_px = np.median(longest) * presets.view_for(params, source, 64).grow / finest_m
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
    """Every trial is a whole training, so the best go into the model as they are."""
    params, backbones = project.params, presets.backbones(project.params)
    train, count = params.train, int(labelled.trains.sum())
    sizes = _SEARCHED_SIZES if params.chips.size == "auto" else (params.chips.size,)
    if labelled.trains.all():
        raise InputError(
            "The accurate preset needs validation labels. Use fast, or raise "
            "split.validation and delete split.json to draw a new split."
        )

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

        def watch(epoch: Epoch) -> None:
            trial.report(epoch.get("validation_loss", np.inf), int(epoch["epoch"]))
            # Early epochs say little under a one-cycle schedule, and the last costs nothing more.
            if candidate.epochs / 3 <= epoch["epoch"] < candidate.epochs and trial.should_prune():
                raise optuna.TrialPruned

        try:
            last = workshop.train(candidate, examples_for(candidate, labelled, folder), watch)[1][
                -1
            ]
        except Diverged:
            raise optuna.TrialPruned from None
        return last.get("validation_loss", last["train_loss"])

    # Known good starting points: each backbone at its own size, then the first one larger.
    starts = [(name, 112 if "patch14" in name else 64) for name in backbones] + [
        (backbones[0], 128)
    ]
    usual = dict.fromkeys(("rate_factor", "shift_factor", "light_factor"), 1.0)
    points = dict.fromkeys((name, size if size in sizes else sizes[0]) for name, size in starts)
    first = [usual | {"backbone": name, "size": size} for name, size in points]
    best = tuner.search(
        f"{source} network",
        objective,
        "validation loss",
        params.tune.trials,
        params.tune.minutes,
        first,
    )
    if not best:
        raise InputError("Every trial diverged. Lower train.learning_rate in params.yaml.")
    # The runners-up go along, so that calibration can allow for the luck of the winners.
    return [member(attempt.params) for attempt in best[: 2 * params.tune.keep]]
