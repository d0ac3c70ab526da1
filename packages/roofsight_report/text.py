"""Results as plain tables for a terminal."""

from collections.abc import Mapping

from tabulate import tabulate

from roofsight_core.progress import counted
from roofsight_metrics.evaluation import Evaluation
from roofsight_metrics.scores import Scores


def describe_scores(title: str, scores: Scores) -> str:
    rows = [
        (name, f"{each.support:,}", each.f1, each.precision, each.recall)
        for name, each in scores.per_class.items()
    ]
    rows += [(name, "0", "unevaluated") for name in scores.unevaluated]  # type: ignore[misc]
    heads = ("class", "labels", "F1", "precision", "recall")
    return (
        f"{title}, {counted(scores.count, 'building')}, with 95% intervals\n"
        f"macro F1 {scores.macro_f1}, accuracy {scores.accuracy}\n"
        + tabulate(rows, heads, disable_numparse=True)
    )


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
        if evaluation.unknown_classes:
            parts.append(
                f"The model does not know {', '.join(evaluation.unknown_classes)}, so those count "
                "as mistakes. Map a synonym with --relabel OLD=NEW, or drop it by --relabel OLD=."
            )
    return "\n\n".join(parts)
