"""Score each dwelling from 1 to 5, with the score's own uncertainty and its reasons."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from roofsight_core.errors import InputError
from roofsight_geo.crs import Floats, Ints
from roofsight_geo.themes import HIGH_RISK, RISK
from roofsight_risk.answers import Answers
from roofsight_risk.buildings import UNFAMILIAR, Buildings, words
from roofsight_risk.factors import Effect
from roofsight_risk.hazard import Strike
from roofsight_risk.profile import Hazard, Profile
from roofsight_risk.units import INTENSITIES

_TAIL = 0.05
_LOW_RISK = 2
_WORTH_SAYING = 1.1
_DOUBTFUL = 0.7
_UNASSESSED = "Not assessed. Treat it as at risk until someone has checked it."


def score_dwellings(
    buildings: Buildings,
    roofs: Answers,
    forms: Answers | None,
    strike: Strike,
    effects: Sequence[Effect],
    profile: Profile,
    hazard: Hazard,
) -> dict[str, Any]:
    """The columns that ``risk`` adds. ``roofs`` and ``forms`` are in the profile's kinds."""
    model, count = profile.hazards[hazard], len(buildings)
    odds = np.prod([np.ones(count), *(effect.odds for effect in effects)], axis=0)
    intensity = np.nan_to_num(strike.values)
    # A roof that is not known could be any, which gives its range.
    kinds = np.where(roofs.judged[:, None], roofs.chances, np.isin(roofs.classes, [*model.curves]))
    kinds /= kinds.sum(axis=1, keepdims=True)
    index, by_score = np.zeros(count), np.zeros((count, 5))
    for strength, share in _strengths(forms, profile, count).items():
        for kind, chance in zip(roofs.classes, kinds.T, strict=True):
            if not chance.any():
                continue
            if kind not in model.curves:
                raise InputError(
                    f"The profile has no {hazard} curve for '{kind}'. Add one under "
                    f"hazards.{hazard}.curves, as in `{kind}: {{points: {{0: 0, 1: 0.5}}}}`."
                )
            harm = model.curves[kind].at(intensity / strength)
            harm = harm * odds / (harm * odds + 1 - harm)
            index += chance * share * harm
            by_score[np.arange(count), _score(harm, profile) - 1] += chance * share
    score, below = _score(index, profile), by_score.cumsum(axis=1)
    least = np.minimum((below <= _TAIL).sum(axis=1) + 1, score)
    most = np.maximum((below < 1 - _TAIL).sum(axis=1) + 1, score)

    gap = np.isnan(strike.values) | (strike.partly_known & (score <= _LOW_RISK))
    unknown = gap | ~roofs.judged
    blank = np.where(unknown, np.nan, 0)
    return {
        hazard + RISK: pd.arrays.IntegerArray(score.astype(np.int16), unknown),
        f"{hazard}_reason": _reasons(
            buildings, roofs, forms, strike, gap, effects, profile, hazard
        ),
        f"{hazard}_advice": words([*model.advice, _UNASSESSED], np.where(unknown, 5, score - 1)),
        f"{hazard}_risk_min": pd.arrays.IntegerArray(least.astype(np.int16), gap),
        f"{hazard}_risk_max": pd.arrays.IntegerArray(most.astype(np.int16), gap),
        f"{hazard}_high_chance": by_score[:, HIGH_RISK - 1 :].sum(axis=1).round(3) + blank,
        f"{hazard}_index": index.round(4) + blank,
        INTENSITIES[hazard].column: np.where(gap, np.nan, strike.values.round(3)),
    }


def _score(index: Floats, profile: Profile) -> Ints:
    return np.asarray(np.searchsorted(profile.scores.starts, index + 1e-9) + 1, np.int64)


def _strengths(forms: Answers | None, profile: Profile, count: int) -> dict[float, Floats]:
    """Each strength against wind that a roof's form may give, with its probability."""
    shares: dict[float, Any] = {1.0: np.ones(count) if forms is None else 1.0 - forms.judged}
    for name, chance in zip(forms.classes, forms.chances.T, strict=True) if forms else ():
        strength = profile.forms[name].strength
        shares[strength] = shares.get(strength, 0) + chance
    return shares


def _reasons(
    buildings: Buildings,
    roofs: Answers,
    forms: Answers | None,
    strike: Strike,
    gap: Any,
    effects: Sequence[Effect],
    profile: Profile,
    hazard: Hazard,
) -> Any:
    """The intensity, the roof and the strongest factors. Each distinct reason is put once."""
    scale, count = INTENSITIES[hazard], len(buildings)
    logs = np.log([np.ones(count), np.ones(count), *(effect.odds for effect in effects)])
    ranked = np.argsort(-np.abs(logs), axis=0, kind="stable")[:2]
    strongest = np.take_along_axis(logs, ranked, axis=0)
    phrases = [
        "",
        *(p for each in effects for p in (each.raising, f"{each.lowering}, which helps")),
    ]
    said = (np.abs(strongest) >= np.log(_WORTH_SAYING)) & ~gap & (strike.values > 0)
    factors = np.where(said, 2 * (ranked - 2) + 1 + (strongest < 0), 0)
    parts = pd.DataFrame(
        {
            "value": np.where(gap, np.inf, strike.values.round(scale.decimals)),
            "placed": buildings.sites.placed,
            "roof": roofs.likeliest,
            "doubtful": roofs.confidence < _DOUBTFUL,
            "unfamiliar": buildings.has_status(UNFAMILIAR),
            "form": forms.likeliest if forms else -1,
            "first": factors[0],
            "second": factors[1],
        }
    )

    def reason(part: Any) -> str:
        if np.isinf(part.value):
            cause = f"the {scale.quantity} is unknown here" if part.placed else "it has no position"
            return f"Not assessed: {cause}"
        dry = hazard == "flood" and part.value <= 0
        force = "stays dry in this scenario" if dry else scale.describe(part.value)
        if part.roof < 0:
            cause = "is unlike those the model learned" if part.unfamiliar else "is not known"
            return f"Not assessed: the roof {cause}; {force}"
        roof = "possibly " * part.doubtful + profile.roofs[roofs.classes[part.roof]].words
        form = forms.classes[part.form] if forms and part.form >= 0 else None
        strength = profile.forms[form].strength if form else 1
        shape = "" if strength == 1 else f"{form} shape" + ", which helps" * (strength > 1)
        text = "; ".join(
            filter(None, (force, roof, phrases[part.first], phrases[part.second], shape))
        )
        return text[0].upper() + text[1:]

    codes = parts.groupby(list(parts.columns), sort=False).ngroup().to_numpy()
    return words(map(reason, parts.drop_duplicates().itertuples(index=False)), codes)
