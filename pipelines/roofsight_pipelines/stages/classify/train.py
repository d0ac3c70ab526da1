"""Train the planned networks, and embed the buildings once for whatever reads them next."""

from pathlib import Path

import numpy as np

from roofsight_geo.rasters import HEIGHTS
from roofsight_models.classify.member import Member
from roofsight_models.classify.network import RoofNetwork
from roofsight_pipelines.learning import read_labelled
from roofsight_pipelines.plan import examples_for, read_plan
from roofsight_pipelines.project import CHIPS, Project
from roofsight_pipelines.teaching import train_members


def run(project: Project) -> None:
    plan, labelled = read_plan(project, Member), read_labelled(project)
    fused = len({member.view.source for member in plan.members}) > 1

    def embed(number: int, network: RoofNetwork, folder: Path) -> None:
        examples = examples_for(member := plan.members[number], labelled, project / CHIPS)
        # Only a classifier that reads this network needs its view of the training side.
        is_read = fused if member.recipe == "paper" else member.view.source == HEIGHTS
        rows = np.concatenate([examples.train[: None if is_read else 0], examples.validation])
        for flips in (False, True)[: 1 + (project.params.preset == "accurate")]:
            embeddings = np.zeros((len(labelled.roofs), network.head.in_features), np.float32)
            embeddings[rows] = network.embeddings(member.view.middle(examples.chips), rows, flips)
            logits = np.concatenate(network.logits_of(embeddings), axis=1)
            np.savez_compressed(
                folder / f"{number}{'-flips' * flips}.npz", embeddings=embeddings, logits=logits
            )

    train_members(project, plan, lambda each: examples_for(each, labelled, project / CHIPS), embed)
