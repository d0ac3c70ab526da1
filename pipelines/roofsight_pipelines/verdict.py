"""Turn a contest into a verdict with reasons, and tell it."""

import math
from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from roofsight_core.documents import Strict
from roofsight_core.progress import counted
from roofsight_metrics.comparison import Comparison, Verdict
from roofsight_metrics.scores import Scores
from roofsight_pipelines.contest import FROZEN, Contest, Contestant
from roofsight_pipelines.params import Params, Promotion

Outcome = Literal["promoted", "forced", "refused", "rolled back", "unchanged", "would pass"]


class Decision(Strict):
    name: str
    version: int | None
    """The version at stake. None for a bundle that is not registered."""
    champion: int | None
    """The champion before the decision."""
    outcome: Outcome
    verdict: Verdict | None = None
    reasons: list[str] = Field(default_factory=list)
    """What the gate holds against the version."""
    notes: list[str] = Field(default_factory=list)
    reason: str | None = None
    """The person's own."""
    changed_labels: int = 0
    accepted_labels: bool = False
    rules: Promotion | None = None
    scores: dict[str, Scores] = Field(default_factory=dict)
    comparisons: dict[str, dict[str, Comparison]] = Field(default_factory=dict)
    """By test labels (frozen or current), then by target."""

    def __str__(self) -> str:
        subject = f"Version {self.version} of {self.name}" if self.version else "The new bundle"
        rival = f"version {self.champion}"
        headline = {
            "promoted": f"is @champion{f', in place of {rival}' if self.champion else ''}.",
            "forced": f"is @champion by force; the gate's verdict was: {self.verdict}.",
            "rolled back": f"is @champion again; {rival} is rolled back.",
            "unchanged": "is @champion already.",
            "would pass": "would pass the gate.",
            "refused": f"does not pass the gate: {self.verdict}."
            + (f" The champion stays {rival}." if self.champion else ""),
        }[self.outcome]
        figures = [
            f"{target} on the {labels} test labels: macro F1 {each.overall}"
            for labels, targets in self.comparisons.items()
            for target, each in targets.items()
            if each.overall
        ]
        lines = [*figures, *(f"- {reason}" for reason in self.reasons), *self.notes]
        return "\n".join(
            [f"{subject} {headline}", *lines, *([f"Reason: {self.reason}"] if self.reason else [])]
        )


def below_floors(scores: Mapping[str, Scores], floors: Promotion) -> list[str]:
    return [
        f"{target} has a {figure} of {value:.2f}, below the floor of {floor:g}"
        for target, each in scores.items()
        for figure, value, floor in (
            ("macro F1", each.macro_f1.value, floors.min_f1),
            ("kappa", each.kappa, floors.min_kappa),
        )
        # Kappa needs the true negatives, and among outlines there are none.
        if value < floor and not (figure == "kappa" and each.pixel_iou is not None)
    ]


def judge(
    contest: Contest,
    challenger: Contestant,
    champion: Contestant | None,
    params: Params,
    accept_labels: bool,
) -> tuple[Verdict, list[str], list[str]]:
    """The verdict, the reasons for a refusal, and what else a person should know."""
    worse, unproven, notes = below_floors(contest.scores, params.promotion), [], []
    unproven += [
        f"{target}: no test building is new to both models. Add labels in new places"
        for target in challenger.classes.keys() - contest.scores.keys()
    ]
    if champion and (task := champion.bundle.manifest.task) != challenger.bundle.manifest.task:
        worse.append(f"the champion's task is to {task}, and its users' commands would break")
    for target, classes in champion.classes.items() if champion else ():
        if target not in challenger.classes:
            worse.append(f"it no longer predicts {target}")
        elif (old := set(classes)) != (new := set(challenger.classes[target])):
            added, gone = (", ".join(sorted(names)) or "none" for names in (new - old, old - new))
            notes.append(f"Classes of {target} added: {added}; gone: {gone}.")
    by_labels = contest.comparisons
    for labels, targets in by_labels.items():
        # Where both sets of labels tell the same story, it is told once.
        if labels == FROZEN and (
            accept_labels or all(targets == other for other in by_labels.values())
        ):
            continue
        for target, each in targets.items():
            found = [f"{target} on the {labels} test labels: {reason}" for reason in each.reasons]
            if each.needed and each.overall:
                more = math.ceil((each.needed - each.overall.count) / params.split.test / 10) * 10
                found[-1] += (
                    f". About {each.needed:,} test buildings are needed, "
                    f"which takes about {more:,} more labels"
                )
            (worse if each.verdict == "worse" else unproven).extend(found)
    if contest.learned:
        notes.append(
            f"Left out {counted(contest.learned, 'test building')} that a model learned from."
        )
    if contest.changed_labels:
        changed = (
            f"{counted(contest.changed_labels, 'test label')} changed since the last promotion"
        )
        notes.append(
            f"{changed}; the changes are accepted."
            if accept_labels
            else f"{changed}, and the old ones stay frozen. If the new ones are right, "
            "promote with --accept-labels --reason TEXT."
        )
    return (
        "worse" if worse else "too little evidence" if unproven else "no worse",
        worse + unproven,
        notes,
    )
