"""Bring a project's stages up to date, and register the bundle that comes out."""

from dataclasses import dataclass
from pathlib import Path

from roofsight_core.errors import GateError
from roofsight_metrics.scores import Scores
from roofsight_pipelines.annotations import merge_batches, read_batches
from roofsight_pipelines.ledger import extended_ledger, write_ledger
from roofsight_pipelines.params import Promotion
from roofsight_pipelines.project import ANNOTATIONS, BUNDLE, CARD, Project
from roofsight_pipelines.repro import reproduce
from roofsight_pipelines.surveys import read_catalogue
from roofsight_pipelines.tracking import lineage_tags, project_store, record_run
from roofsight_registry.champion import place_version
from roofsight_registry.versions import CHAMPION, aliases, register_bundle
from roofsight_serving.bundle import open_bundle


@dataclass(frozen=True)
class Trained:
    name: str
    version: int
    alias: str | None
    scores: dict[str, Scores]
    """By target, on the test side."""
    card: Path


def update_stages(project: Project) -> None:
    catalogue = read_catalogue(project)
    # Batches that are yet to be made or fetched are DVC's to deal with.
    if all((project / ANNOTATIONS / batch.file).exists() for batch in catalogue.batches):
        with project.changing():
            annotations = merge_batches(read_batches(project, catalogue), project.params)
            write_ledger(project, extended_ledger(project, annotations))
    reproduce(project)


def register(project: Project) -> Trained:
    bundle = open_bundle(project / BUNDLE)
    scores = {target: Scores(**each) for target, each in bundle.manifest.metrics["test"].items()}
    faults = below_floors(scores, project.params.promotion)
    summary = "; ".join(f"{target} macro F1 {each.macro_f1}" for target, each in scores.items())
    with project_store(project) as store:
        run = record_run(project, store)
        version = register_bundle(store, bundle, run, lineage_tags(project), summary)
        alias = place_version(store, version, not faults)
        if CHAMPION not in aliases(store, version.name):
            raise GateError(
                f"Version {version.number} is registered, but not champion: {'; '.join(faults)}. "
                f"Look at {project / CARD} and `roofsight check`, and add or mend labels. "
                "The floors are under promotion in params.yaml."
            )
    return Trained(version.name, version.number, alias, scores, project / CARD)


def below_floors(scores: dict[str, Scores], floors: Promotion) -> list[str]:
    return [
        f"{target} has a {figure} of {value:.2f}, below the floor of {floor:g}"
        for target, each in scores.items()
        for figure, value, floor in (
            ("macro F1", each.macro_f1.value, floors.min_f1),
            ("kappa", each.kappa, floors.min_kappa),
        )
        if value < floor
    ]
