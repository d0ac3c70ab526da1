"""Blend the networks, and classifiers on their outputs, into one answer for each target."""

import time
from typing import Any

import numpy as np

from roofsight_core.digests import data_digest, file_digest
from roofsight_core.files import atomic_folder, write_json
from roofsight_core.progress import note
from roofsight_geo.reading import GEOMETRY
from roofsight_models.classify.calibrating import calibrated
from roofsight_models.classify.ensemble import Fusion
from roofsight_models.classify.fusion import Panel, as_the_paper, flips_help, stack
from roofsight_models.classify.heads import Head
from roofsight_models.classify.member import Member
from roofsight_models.classify.training import UNLABELLED
from roofsight_models.tuning import Tuner
from roofsight_models.weights import save_module
from roofsight_pipelines import presets
from roofsight_pipelines.choice import write_choice
from roofsight_pipelines.learning import Labelled, load_array, read_labelled, shown_by_source
from roofsight_pipelines.plan import open_workshop, read_plan
from roofsight_pipelines.project import CHIPS, FINGERPRINTS, FUSION, NETWORKS, Project
from roofsight_pipelines.tracking import tracked_training


def run(project: Project) -> None:
    params, plan, labelled, started = (
        project.params,
        read_plan(project, Member),
        read_labelled(project),
        time.monotonic(),
    )
    shown = shown_by_source(project / CHIPS)
    outputs = [
        _outputs(project, number, member, labelled, shown)
        for number, member in enumerate(plan.members)
    ]
    geometry = (
        load_array(project / CHIPS, GEOMETRY)
        if (project / CHIPS / f"{GEOMETRY}.npy").exists()
        else None
    )
    note(
        "Fusing and calibrating."
        if len(plan.members) > 1 or geometry is not None
        else "Calibrating."
    )
    heads: dict[str, Head] = {}
    blends, promises = {}, {}
    with project.training(), tracked_training(project, plan.key) as log:
        key = data_digest(
            [plan.key, params.fusion.model_dump(), file_digest(project / FINGERPRINTS / "fuse.txt")]
        )
        tuner = Tuner(
            open_workshop(project).folder / f"{key[:16]}.db",
            plan.members[0].seed,
            log.trial,
        )
        for target, labels in zip(plan.classes, labelled.numbers.T, strict=True):
            members = {
                n: member for n, member in enumerate(plan.members) if target in member.targets
            }
            panel = Panel(
                target=target,
                size=len(plan.classes[target]),
                labels=labels,
                train=labelled.trains & (labels != UNLABELLED),
                validation=~labelled.trains & (labels != UNLABELLED),
                shown=shown,
                members=members,
                embeddings={number: outputs[number][1] for number in members},
                logits={number: outputs[number][2][target] for number in members},
                geometry=geometry,
                tuner=tuner,
                trials=presets.fusion_trials(params),
                minutes=params.fusion.minutes,
                heads=heads,
            )
            keep = params.tune.keep if params.preset == "accurate" else None
            blends[target], promises[target] = calibrated(
                panel,
                as_the_paper(panel) if params.preset == "paper" else stack(panel, keep),
                labelled.roofs.block.to_numpy(),
                params.fusion.stale,
                params.calibration.accuracy,
            )
    fusion = Fusion(blends=blends, flips=[each[0] for each in outputs], stale=params.fusion.stale)
    with atomic_folder(project / FUSION) as folder:
        for name, head in heads.items():
            save_module(head, folder / f"{name}.safetensors")
        write_json(folder / "fusion.json", fusion.model_dump(mode="json"))
        used = sorted({n for b in blends.values() for e in b.chosen() for n in e.members})
        chosen = {
            target: [
                e.title + ", with flips" * any(fusion.flips[m] for m in e.members)
                for e in blend.chosen()
            ]
            for target, blend in blends.items()
        }
        write_choice(folder, started, used=used, chosen=chosen, promises=promises)


def _outputs(
    project: Project, number: int, member: Member, labelled: Labelled, shown: dict[str, Any]
) -> tuple[bool, Any, dict[str, Any]]:
    """Whether the member is better with flips, and then its embeddings and logits by target."""
    ends = np.cumsum([len(labelled.classes[target]) for target in member.targets])
    forms = []
    for path in (project / NETWORKS / f"{number}{ending}.npz" for ending in ("", "-flips")):
        if path.exists():
            with np.load(path) as arrays:
                logits = np.split(arrays["logits"], ends[:-1], axis=1)
                forms.append((arrays["embeddings"], dict(zip(member.targets, logits, strict=True))))
    labels = labelled.columns(member.targets).T
    held = ~labelled.trains & shown[member.view.source] & (labels != UNLABELLED)
    opinions = [
        [x[rows] for x, rows in zip(logits.values(), held, strict=True)] for _, logits in forms
    ]
    truths = [column[rows] for column, rows in zip(labels, held, strict=True)]
    flips = len(forms) > 1 and flips_help(opinions[0], opinions[1], truths)
    return flips, *forms[flips]
