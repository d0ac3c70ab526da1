"""Results as plain tables for a terminal."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from tabulate import tabulate

from roofsight_core.progress import counted
from roofsight_metrics.evaluation import Evaluation
from roofsight_metrics.scores import Estimate, Scores

_SPEEDS = {"training_seconds": "train s", "buildings_per_second": "buildings/s"}


def describe_scores(title: str, scores: Scores) -> str:
    rows: list[list[Any]] = [
        [name, f"{each.support:,}", each.f1, each.precision, each.recall]
        + ([] if each.pixel_iou is None else [f"{each.pixel_iou:.3f}"])
        for name, each in scores.per_class.items()
    ]
    heads = ("class", "labels", "F1", "precision", "recall", "pixel IoU")[: len(rows[0])]
    rows += [[name, "0", "unevaluated"] for name in scores.unevaluated]
    also = f"accuracy {scores.accuracy}" if scores.pixel_iou is None else "at an IoU above 0.5"
    return (
        f"{title}, {counted(scores.buildings, 'building')}, with 95% intervals\n"
        f"macro F1 {scores.macro_f1}, {also}\n" + tabulate(rows, heads, disable_numparse=True)
    )


def describe_runs(runs: Sequence[Any]) -> str:
    """A row for each run, with just those settings that differ, and then the decisions."""
    if not runs:
        return "No runs yet. `roofsight train` makes one."
    complete = [run.params for run in runs if run.params]
    keys = sorted({key for params in complete for key in params})
    differing = [key for key in keys if len({params.get(key) for params in complete}) > 1]
    figures = sorted(
        {key for run in runs for key in run.metrics if re.fullmatch(r"[^/]*/macro_f1", key)}
    )
    rows = [
        [
            " ".join([str(run.version or "-"), *(f"@{alias}" for alias in run.aliases)]),
            run.name + ("" if run.status == "finished" else f" ({run.status})"),
            _minute(run.started),
            (run.data or "")[:8],
            (run.commit or "")[:8] + "+" * run.uncommitted_changes,
            *(run.params.get(key, "") for key in differing),
            *(_interval(run.metrics, key) for key in figures),
            *(f"{run.metrics[key]:,.0f}" if key in run.metrics else "" for key in _SPEEDS),
        ]
        for run in runs
    ]
    heads = ["version", "run", "started (UTC)", "data", "commit", *differing]
    heads += [*(key.replace("/macro_f1", " macro F1 (95%)") for key in figures), *_SPEEDS.values()]
    parts = [tabulate(rows, heads, disable_numparse=True)]
    if any(run.uncommitted_changes for run in runs):
        parts[0] += "\n+ marks settings or data that were not committed."
    if decisions := sorted(
        (entry for run in runs for entry in run.decisions), key=lambda e: e.when
    ):
        rows = [
            [_minute(e.when), e.who, f"version {e.version} {e.outcome}", e.reason or ""]
            for e in decisions
        ]
        parts.append(
            tabulate(rows, ["decided (UTC)", "by", "decision", "reason"], disable_numparse=True)
        )
    return "\n\n".join(parts)


def _minute(moment: str) -> str:
    return moment[:16].replace("T", " ")


def _interval(metrics: Mapping[str, float], key: str) -> str:
    if key not in metrics:
        return ""
    return str(Estimate(value=metrics[key], low=metrics[f"{key}_low"], high=metrics[f"{key}_high"]))


def describe_evaluations(evaluations: Mapping[str, Evaluation]) -> str:
    parts = []
    for target, evaluation in evaluations.items():
        if evaluation.unseen:
            parts.append(describe_scores(f"{target} on unseen ground", evaluation.unseen))
        if evaluation.seen:
            title = f"{target} on ground that the model learned from (this flatters it)"
            parts.append(describe_scores(title, evaluation.seen))
        if evaluation.unmatched or evaluation.unjudged:
            parts.append(
                f"Not scored: {counted(evaluation.unmatched, 'label')} with no clear match in the "
                f"inventory, and {evaluation.unjudged:,} on buildings with no prediction."
            )
        if evaluation.outside:
            parts.append(
                f"Not scored: {counted(evaluation.outside, 'outline')} on ground that the truth "
                "does not cover. --labelled-area says exactly which that is."
            )
        if evaluation.unknown_classes:
            parts.append(
                f"The model does not know {', '.join(evaluation.unknown_classes)}, so those count "
                "as mistakes. Map a synonym with --relabel OLD=NEW, or drop it by --relabel OLD=."
            )
    return "\n\n".join(parts)
