"""What a gate found."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from roofsight_core.errors import GateError
from roofsight_core.progress import note


@dataclass(frozen=True)
class Finding:
    check: str
    outcome: Literal["passed", "warning", "refused"]
    message: str = ""


class Fate:
    """What became of a row of a batch."""

    USED = "used"
    BAD_GEOMETRY = "bad geometry"
    AMBIGUOUS = "ambiguous"
    SHARED_ID = "shared id"
    DISPUTED = "disputed"
    SIDE_KEPT = "side kept"


def refused(findings: Iterable[Finding]) -> bool:
    return any(finding.outcome == "refused" for finding in findings)


def enforce(findings: list[Finding]) -> None:
    """Print the warnings, and raise one error for all the refusals."""
    for finding in findings:
        if finding.outcome == "warning":
            note(f"Warning: {finding.message}")
    if refused(findings):
        raise GateError("\n".join(f.message for f in findings if f.outcome == "refused"))
