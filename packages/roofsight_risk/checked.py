"""Take from a file of checked buildings those that make a random sample of an inventory."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from roofsight_core.errors import InputError
from roofsight_core.progress import counted
from roofsight_geo.crs import Floats, Ints
from roofsight_geo.inventory import CHANCE, DRAW, STRATUM
from roofsight_risk.buildings import Buildings


@dataclass(frozen=True)
class Draw:
    """One entry for each row of the file."""

    rows: Ints
    """Its building in the inventory, or -1 where it cannot be used."""
    chance: Floats
    """NaN where the file does not say, and all are then equally likely."""
    stratum: Ints
    strata: list[str]
    notes: list[str]
    declared: bool
    """The user vouches that it is a random sample of the whole inventory."""


def is_sample(layer: Buildings) -> bool:
    return bool(layer.find(DRAW) and layer.find(CHANCE))


def read_draw(truth: Buildings, partner: Ints, seen: object, assume_random: bool) -> Draw:
    """``partner`` is each row's building in the inventory, and ``seen`` which of those trained."""
    random = truth.holds(DRAW, "random")
    picked = truth.holds(DRAW, "queue", "suspect")
    if assume_random:
        random = ~picked if (~picked).any() else ~random
    if not random.any():
        raise InputError(
            f"{truth.name} was not drawn at random, so it would bias the totals. Draw a sample "
            "with `roofsight review --random`. If every building did have the same chance of "
            "being checked, say so with --assume-random."
        )
    chance = truth.numbers(CHANCE) if truth.find(CHANCE) else np.full(len(truth), np.nan)
    if assume_random and np.isnan(chance[random]).all():
        chance = np.full(len(truth), np.nan)
    elif (bad := np.flatnonzero(random & ~((chance > 0) & (chance <= 1)))).size:
        raise InputError(
            f"{truth.name}, row {bad[0] + 1}: {CHANCE} must be the chance of being drawn, above 0 "
            "and at most 1. Use the file as `roofsight review --random` wrote it."
        )
    trained = np.append(np.asarray(seen), False)[partner] | truth.seen
    reasons = {
        "not drawn at random": ~random,
        "with no clear match in the inventory": random & (partner < 0),
        "on ground that the model learned from": random & (partner >= 0) & trained,
    }
    left_out = [f"{counted(int(r.sum()), 'row')} {why}" for why, r in reasons.items() if r.any()]
    usable = random & (partner >= 0) & ~trained
    if not usable.any():
        raise InputError(
            f"No row of {truth.name} can correct the totals: it has {' and '.join(left_out)}. "
            "Draw a sample of this inventory with `roofsight review --random`."
        )
    names = truth.text(STRATUM) if truth.find(STRATUM) else np.nan_to_num(chance)
    stratum, strata = pd.factorize(np.asarray(names, object), use_na_sentinel=False)
    notes = [f"Left out of the sample: {' and '.join(left_out)}."] if left_out else []
    return Draw(
        np.where(usable, partner, -1), chance, stratum, list(map(str, strata)), notes, assume_random
    )
