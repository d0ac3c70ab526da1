"""Estimate class totals from a random sample, helped by a model's answers for every building.

This is survey sampling's regression estimator. The sample shows what the model's answers really
mean, that mapping is applied to every building, and the sample's remaining errors correct the sum.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from scipy.sparse import csr_array

from roofsight_geo.crs import Floats, Ints

Z = NormalDist().inv_cdf(0.975)
_TRUST_IN_MODEL = 4.0
"""As many checked buildings of each class as it takes to move its mapping halfway."""
_UNSEEN_MISTAKE = 0.25


@dataclass(frozen=True)
class Sample:
    rows: Ints
    """Which buildings were checked."""
    truth: Floats
    """(checked, classes): one for the true class."""
    chance: Floats
    """Each one's probability of being in the sample."""
    stratum: Ints


@dataclass(frozen=True)
class Totals:
    """Each shaped (zones, classes), and NaN in a zone where nothing was checked."""

    value: Floats
    low: Floats
    high: Floats


def sum_by(group: Ints, values: Floats, count: int) -> Floats:
    """Column sums of ``values`` in each of ``count`` groups."""
    rows = np.arange(len(group))
    return np.asarray(csr_array((np.ones(len(group)), (group, rows)), (count, len(group))) @ values)


def estimate_totals(
    answers: Floats | None,
    sizes: Floats,
    zone: Ints,
    zones: int,
    sample: Sample,
    listed: bool = True,
) -> Totals:
    """Sum ``sizes`` (ones, or areas) by zone and true class, with 95% intervals.

    ``answers`` are the model's probabilities, or None for the sample alone. Where the buildings
    are not ``listed``, the rows are the sample's own and the size of a zone is estimated too.
    """
    at, count = zone[sample.rows], sample.truth.shape[1]
    weight = sizes[sample.rows] / sample.chance
    reached = np.bincount(at, weight, zones)
    whole = np.bincount(zone, sizes, zones) if listed else reached
    with np.errstate(invalid="ignore", divide="ignore"):
        weight = np.nan_to_num(weight * (whole / reached)[at])
        fitted, errors, leverage = np.zeros((zones, count)), sample.truth, np.zeros(len(at))
        if answers is not None:
            mapping, leverage = _meaning(answers[sample.rows], sample)
            fitted = sum_by(zone, answers * sizes[:, None], zones) @ mapping
            errors = sample.truth - answers[sample.rows] @ mapping
        correction = sum_by(at, weight[:, None] * errors, zones)
        centred = errors - np.nan_to_num(correction / whole[:, None])[at]
        # A building's error is measured as if it had played no part in the mapping.
        scale = weight * np.sqrt(1 - sample.chance)
        skewed, loose = ((scale / (1 - leverage))[:, None] * each for each in (centred, errors))
        down, up = _margins(skewed if listed else loose, skewed, scale, at, zones, sample.stratum)
        value, ceiling = fitted + correction, whole[:, None] if listed else np.inf
        # What was checked is certain, whatever the rest may be.
        floor = sum_by(at, sizes[sample.rows, None] * sample.truth, zones)
        ceiling = ceiling - (floor.sum(axis=1, keepdims=True) - floor)
        rest = (value - floor).clip(0)
        unchecked = (whole - floor.sum(axis=1))[:, None]
        settled = floor + np.nan_to_num(rest / rest.sum(axis=1, keepdims=True)) * unchecked
    blank = np.where(reached > 0, 0, np.nan)[:, None]
    low, high = np.clip(value - down, floor, ceiling), np.clip(value + up, floor, ceiling)
    return Totals(
        settled + blank, np.minimum(low, settled) + blank, np.maximum(high, settled) + blank
    )


def _meaning(answers: Floats, sample: Sample) -> tuple[Floats, Floats]:
    """The true classes behind each answer, by ridge regression towards the model's own word."""
    weight = 1 / sample.chance / np.mean(1 / sample.chance)
    weighted, same = answers * weight[:, None], np.eye(answers.shape[1])
    inverse = np.linalg.inv(weighted.T @ answers + _TRUST_IN_MODEL * same)
    mapping = same + inverse @ weighted.T @ (sample.truth - answers)
    return mapping, (weighted @ inverse * answers).sum(axis=1)


def _margins(
    spread: Floats, skewed: Floats, scale: Floats, zone: Ints, zones: int, stratum: Ints
) -> tuple[Floats, Floats]:
    """How far the interval reaches down and up, after Wilson's for a proportion.

    The usual two standard errors fail for rare classes, whose few mistakes are lopsided or not
    met at all. So the interval leans with the errors' skew, and allows for a mistake not yet seen.
    """
    drawn = np.bincount(stratum)
    cells, cell = np.unique(zone * len(drawn) + stratum, return_inverse=True)
    cell_zone, size = cells // len(drawn), drawn[cells % len(drawn), None]
    sums, squares = (sum_by(cell, spread**power, len(cells)) for power in (1, 2))
    within = np.where(size > 1, (squares - sums**2 / size) * size / (size - 1), squares)
    variance = sum_by(cell_zone, within, zones).clip(0)
    second, third = (sum_by(zone, skewed**power, zones) for power in (2, 3))
    # What one mistake weighs, where the heavy buildings matter most.
    one = np.sqrt(np.bincount(zone, scale**4, zones) / np.bincount(zone, scale**2, zones))
    one = np.nan_to_num(one)[:, None]
    reach = Z * np.sqrt(variance + (Z * one / 2) ** 2)
    down, up = (
        np.nan_to_num(
            (sign * third + _UNSEEN_MISTAKE * one**3) / (second + _UNSEEN_MISTAKE * one**2)
        )
        for sign in (-1, 1)
    )
    return reach + Z**2 / 2 * down, reach + Z**2 / 2 * up
