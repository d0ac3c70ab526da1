"""The gate on a scoring job as a whole: is a sample of it like what the model learned from?"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from roofsight_gates.findings import Finding
from roofsight_gates.suite import Check, always, expect, run_suite

_MOST_UNFAMILIAR, _MOST_MISSING = 0.35, 0.75
_SURE_OF_A_SWAP, _GAIN_OF_A_SWAP = 0.55, 1.15
_NOTABLE, _COLOURLESS = 2.0, np.log(8)
_WORDS = {
    "brightness": ("darker", "brighter"),
    "contrast": ("lower in contrast", "higher in contrast"),
    "sharpness": ("more blurred", "sharper"),
    "colour": ("less colourful", "more colourful"),
    "redness": ("bluer", "redder"),
    "greenness": ("less green", "greener"),
}
_ACCEPT = "--accept-drift scores it anyway, with every row marked unfamiliar."


@dataclass(frozen=True)
class Sample:
    novelty: Any
    looks: Mapping[str, Any]
    """Empty without imagery."""
    reordered: tuple[tuple[int, ...], Any] | None = None
    """The other order of bands that the model finds most familiar, and the novelty in that."""


def check_drift(sample: Sample, reference: Mapping[str, tuple[float, float]]) -> list[Finding]:
    """Each check refuses only what the sample shows beyond doubt, so a few buildings pass."""
    count, unfamiliar = len(sample.novelty), sample.novelty > 1
    gaps = {n: float(np.median(sample.looks[n])) - reference[n][0] for n in sample.looks}
    bands, other = sample.reordered or ((), sample.novelty)
    gain = sample.novelty / np.maximum(other, 1e-9)
    is_swapped = _at_least(gain > 1) > _SURE_OF_A_SWAP and np.median(gain) > _GAIN_OF_A_SWAP
    table = pd.DataFrame(
        {
            "shows_something": [not (gaps.get("contrast", 0) < -_COLOURLESS and unfamiliar.all())],
            "in_colour": [not (gaps.get("colour", 0) < -_COLOURLESS and count >= 5)],
            "in_order": [not is_swapped],
            "unfamiliar": [_at_least(unfamiliar)],
        }
    )
    words = [_WORDS[n][gap > 0] for n, gap in gaps.items() if abs(gap) > _NOTABLE * reference[n][1]]
    how = (
        f"They are {', '.join(words)}."
        if words
        else "The light is much the same, so it is the roofs or the ground that differ."
        if gaps
        else "Their heights and slopes differ."
    )
    blank = Check(
        "The imagery shows something",
        always("shows_something"),
        lambda _: (
            "The imagery is blank, or hidden by cloud, where the buildings are: it has next to no "
            f"contrast. Check the files, and --white-level for 16-bit imagery. {_ACCEPT}"
        ),
    )
    colour = Check(
        "The imagery is in colour",
        always("in_colour"),
        lambda _: (
            "The imagery has next to no colour, unlike the model's training imagery. "
            f"Check the files and --bands. {_ACCEPT}"
        ),
    )
    order = Check(
        "The bands are in the model's order",
        always("in_order"),
        lambda _: (
            "The colour bands seem to be swapped: the imagery is much more like the model's "
            f"training imagery with --bands {','.join(map(str, bands))}. Try that. {_ACCEPT}"
        ),
    )
    alike = Check(
        "The job is like the training data",
        expect.ExpectColumnValuesToBeBetween(column="unfamiliar", max_value=_MOST_UNFAMILIAR),
        lambda _: (
            f"The job has drifted from the training data: {unfamiliar.mean():.0%} of {count} "
            f"sampled buildings are unlike any that the model learned from. {how} Check that the "
            "footprints sit on their roofs (`roofsight check`), or label some of this survey "
            f"(`roofsight review`) and train again. {_ACCEPT}"
        ),
    )
    findings = run_suite(table, [blank, colour, order, alike])
    first = next((each for each in findings if each.outcome == "refused"), None)
    return [each for each in findings if each.outcome == "passed" or each is first]


def check_scale(brightness: float, whites: list[float], trained: float) -> list[Finding]:
    """For a cube, from the reflectance of its brighter ground and of the training cubes'."""
    levels = " or ".join(f"{white:g}" for white in sorted(set(whites)))
    check = Check(
        "Reflectance is on the model's scale",
        expect.ExpectColumnValuesToBeBetween(column="ratio", min_value=0.25, max_value=4),
        lambda _: (
            f"Reading {levels} as a reflectance of 1, the cube's brighter ground is at "
            f"{brightness:.2g}, and in training it was at {trained:.2g}. "
            "Give the right value with --white-level. --accept-drift scores it anyway."
        ),
    )
    return run_suite(pd.DataFrame({"ratio": [brightness / max(trained, 1e-9)]}), [check])


def check_found(matches: Any) -> list[Finding]:
    """For a segmenter beside known footprints, from each row's ``roof_match``."""
    is_missing = matches[matches.isin(["confirmed", "missing"])].eq("missing").to_numpy(bool)
    check = Check(
        "Most known buildings are found",
        expect.ExpectColumnValuesToBeBetween(column="missing", max_value=_MOST_MISSING),
        lambda _: (
            f"{is_missing.mean():.0%} of the footprints are not found. Unless the town is gone, "
            "the imagery is blank or unlike the training data, or the footprints do not fit it: "
            "see `roofsight check`. --accept-drift writes the result anyway."
        ),
    )
    return run_suite(pd.DataFrame({"missing": [_at_least(is_missing)]}), [check])


def _at_least(hits: Any) -> float:
    """The share of the job that is so, with 99% confidence."""
    return float(betaincinv(hits.sum() + 0.5, (~hits).sum() + 0.5, 0.01))
