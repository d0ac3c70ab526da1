"""Bring a project's stages up to date, and register the bundle that comes out."""

from dataclasses import dataclass
from pathlib import Path

from roofsight_core.errors import GateError
from roofsight_metrics.scores import Scores
from roofsight_pipelines.annotations import merge_batches, read_batches
from roofsight_pipelines.ledger import extended_ledger, write_ledger
from roofsight_pipelines.project import ANNOTATIONS, BUNDLE, CARD, Project
from roofsight_pipelines.promotion import crown_first, current_champion
from roofsight_pipelines.repro import reproduce
from roofsight_pipelines.surveys import read_catalogue
from roofsight_pipelines.tracking import lineage_tags, record_run
from roofsight_pipelines.verdict import Decision, below_floors
from roofsight_registry.champion import place_challenger
from roofsight_registry.store import Store
from roofsight_registry.versions import register_bundle
from roofsight_serving.bundle import Bundle, open_bundle


@dataclass(frozen=True)
class Trained:
    name: str
    version: int
    alias: str | None
    scores: dict[str, Scores]
    """By target, on the test side."""
    card: Path


def update_stages(project: Project, pull: bool = False) -> None:
    catalogue = read_catalogue(project)
    # Batches that are yet to be made or fetched are DVC's to deal with.
    if all((project / ANNOTATIONS / batch.file).exists() for batch in catalogue.batches):
        with project.changing():
            annotations = merge_batches(
                read_batches(project, catalogue), project.params, catalogue.held_out
            )
            write_ledger(project, extended_ledger(project, annotations))
    reproduce(project, pull)


def scores_of(bundle: Bundle) -> dict[str, Scores]:
    return {target: Scores(**each) for target, each in bundle.manifest.metrics["test"].items()}


def register(project: Project, store: Store) -> Trained:
    """Register the project's bundle. The first to pass the floors is champion at once."""
    bundle, floors = open_bundle(project / BUNDLE), project.params.promotion
    scores = scores_of(bundle)
    summary = "; ".join(f"{target} macro F1 {each.macro_f1}" for target, each in scores.items())
    version = register_bundle(
        store, bundle, record_run(project, store), lineage_tags(project), summary
    )
    faults, is_first = below_floors(scores, floors), current_champion(store, version.name) is None
    if is_first and not faults:
        decision = Decision(
            name=version.name,
            version=version.number,
            champion=None,
            outcome="promoted",
            verdict="no worse",
            notes=["It is the first to pass the floors."],
            rules=floors,
            scores=scores,
        )
        crown_first(project, store, version, decision)
    alias = place_challenger(store, version)
    if is_first and faults:
        raise GateError(
            f"Version {version.number} is registered, but not champion: {'; '.join(faults)}. "
            f"Look at {project / CARD} and `roofsight check`, and add or mend labels. "
            "The floors are under promotion in params.yaml."
        )
    return Trained(version.name, version.number, alias, scores, project / CARD)
