"""Train the planned networks, and embed the buildings once for whatever reads them next."""

import time
from functools import partial

import numpy as np
import pandas as pd

from roofsight_core.errors import InputError
from roofsight_core.files import atomic_folder, write_json, write_text
from roofsight_geo.rasters import HEIGHTS
from roofsight_models.classify.network import save_module
from roofsight_models.classify.workshop import Diverged
from roofsight_pipelines.learning import read_labelled
from roofsight_pipelines.plan import examples_for, open_workshop, read_plan
from roofsight_pipelines.project import CHIPS, CURVES, NETWORKS, Project
from roofsight_pipelines.tracking import tracked_training


def run(project: Project) -> None:
    plan, labelled, started, curves = (
        read_plan(project),
        read_labelled(project),
        time.monotonic(),
        [],
    )
    fused = len({member.view.source for member in plan.members}) > 1
    with (
        project.training(),
        tracked_training(project, plan.key) as log,
        atomic_folder(project / NETWORKS) as folder,
    ):
        workshop = open_workshop(project, plan.classes)
        for number, member in enumerate(plan.members):
            examples = examples_for(member, labelled, project / CHIPS)
            name = f"{number} {member.title}" if len(plan.members) > 1 else ""
            try:
                network, history = workshop.train(member, examples, partial(log.epoch, name))
            except Diverged:
                raise InputError(
                    "Training diverged. Lower train.learning_rate in params.yaml."
                ) from None
            save_module(network, folder / f"{number}.safetensors")
            curves += [{"member": name or member.title, **epoch} for epoch in history]

            # Only a classifier that reads this network needs its view of the training side.
            is_read = fused if member.recipe == "paper" else member.view.source == HEIGHTS
            rows = np.concatenate([examples.train[: None if is_read else 0], examples.validation])
            for flips in (False, True)[: 1 + (project.params.preset == "accurate")]:
                embeddings = np.zeros((len(labelled.roofs), network.head.in_features), np.float32)
                embeddings[rows] = network.embeddings(
                    member.view.middle(examples.chips), rows, flips
                )
                logits = np.concatenate(network.logits_of(embeddings), axis=1)
                np.savez_compressed(
                    folder / f"{number}{'-flips' * flips}.npz", embeddings=embeddings, logits=logits
                )
        facts = {
            "hardware": workshop.hardware(plan.members[0].precision),
            "seconds": round(time.monotonic() - started, 1),
        }
        write_json(folder / "facts.json", facts)
    table = pd.DataFrame(curves).round(5).rename_axis("step")
    write_text(project / CURVES, table.to_csv(lineterminator="\n"))
