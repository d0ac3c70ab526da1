"""What CI does when annotations or settings change."""

import json
from dataclasses import dataclass
from textwrap import indent

from roofsight_core.progress import note
from roofsight_pipelines.project import BUNDLE, METRICS, Project
from roofsight_pipelines.promotion import promote_version, rehearse
from roofsight_pipelines.tracking import project_store, record_run
from roofsight_pipelines.training import register, scores_of, update_stages
from roofsight_pipelines.verdict import Decision
from roofsight_pipelines.versioning import committed_file, pull_data, push_results
from roofsight_registry.versions import find_version
from roofsight_report.text import describe_scores
from roofsight_serving.bundle import open_bundle


@dataclass(frozen=True)
class Retrained:
    report: str
    """Markdown, for a pull request."""
    decision: Decision | None
    """None where there is no tracking server, or the version was champion before."""


def retrain(project: Project, promote: bool, base: str | None) -> Retrained:
    if not (has_remote := pull_data(project.root)):
        note("The project has no DVC remote, so nothing is pulled or pushed.")
    update_stages(project, pull=has_remote)
    if has_remote:
        push_results(project.root)

    bundle, decision = open_bundle(project / BUNDLE), None
    with project_store(project) as store:
        if not store.is_shared:
            standing = (
                "No tracking server is set, so there is no champion to compare with, "
                "and nothing was registered or promoted."
            )
        elif not promote:
            record_run(project, store)
            standing = str(decision := rehearse(project, store))
        elif (trained := register(project, store)).alias is None:
            standing = (
                f"This is version {trained.version}, which was champion before and is not promoted "
                f"again unasked. To do so: roofsight promote --version {trained.version}"
            )
        else:
            version = find_version(store, trained.name, trained.version)
            standing = str(decision := promote_version(project, store, version))

    earlier = committed_file(project.root, base, METRICS) if base else None
    parts = [
        f"{target} on the base branch: macro F1 {each['macro_f1']:.3f} "
        f"({each['macro_f1_low']:.3f} to {each['macro_f1_high']:.3f}) "
        f"on its {each['test_buildings']:,} test buildings"
        for target, each in json.loads(earlier or "{}").items()
    ]
    parts += [describe_scores(f"{t} on the test side", s) for t, s in scores_of(bundle).items()]
    return Retrained(as_report(bundle.manifest.label, standing, *parts), decision)


def as_report(title: str, *parts: str) -> str:
    """The parts are set as code, where a class name cannot become a link, a mention or markup."""
    return f"### Roofsight: `{title}`\n\n" + indent("\n\n".join(parts), "    ") + "\n"
