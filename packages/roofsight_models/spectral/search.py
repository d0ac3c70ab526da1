"""Find the fewest bands that are about as good as any, and the classifier's settings for them."""

from typing import Any

import numpy as np
import optuna
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold

from roofsight_core.progress import counted
from roofsight_models.spectral.bands import forward_selection, pcalo_ladder
from roofsight_models.spectral.classifiers import Pixels, fit_spectral
from roofsight_models.spectral.member import Classifier, Spectral
from roofsight_models.tuning import Tuner

_COUNTS, _TUNED_AT = (3, 4, 6, 8, 10, 14, 20, 30), 10
_FOLDS, _SEARCHED_PIXELS = 5, 2500
_USUAL = {"penalty": 10.0, "reach": 0.5}
_CLASSIFIERS: tuple[Classifier, ...] = ("SAM", "SVM", "ANN")


def fewest_bands(
    pixels: Pixels, bands: int, tolerance: float, most: int | None, tuner: Tuner, trials: int
) -> Spectral:
    """The first ``bands`` columns are chosen from, anew in each fold. Others are always read."""
    pixels, extras = pixels.thinned(_SEARCHED_PIXELS), list(range(bands, pixels.features.shape[1]))
    size, groups = pixels.labels.max() + 1, pixels.groups
    counts = sorted({min(count, bands, most or bands) for count in (*_COUNTS, bands)})

    def ranking(rows: Any, logarithm: bool) -> list[int]:
        x = pixels.features[rows, :bands].astype(float)
        ranked = forward_selection(
            np.log(x.clip(0) + 0.01) if logarithm else x, pixels.labels[rows], _COUNTS[-1]
        )
        return ranked + sorted({*range(bands)} - {*ranked})

    def member(ranked: list[int], count: int, settings: dict[str, Any]) -> Spectral:
        return Spectral(
            subset=counted(count, "band"), bands=sorted(ranked[:count]) + extras, **settings
        )

    splitter = (
        GroupKFold(min(_FOLDS, len(set(groups))), shuffle=True, random_state=tuner.seed)
        if len(set(groups)) > 1
        else None
    )
    folds = [
        (pixels[learned], pixels[held], {log: ranking(learned, log) for log in (False, True)})
        for learned, held in (splitter.split(groups, groups=groups) if splitter else ())
        if len(set(pixels.labels[learned])) > 1
    ]

    def accuracy(count: int, settings: dict[str, Any]) -> float:
        hits = [
            fit_spectral(
                member(ranked[settings["logarithm"]], count, settings), learned, size
            ).predict(held.features)
            == held.labels
            for learned, held, ranked in folds
        ]
        return float(np.concatenate(hits).mean()) if hits else 0.0

    def objective(trial: optuna.Trial) -> float:
        trial.suggest_categorical("reduction", ("standard", "whitened"))
        trial.suggest_categorical("logarithm", (False, True))
        trial.suggest_float("penalty", 0.5, 300, log=True)
        trial.suggest_float("reach", 0.05, 3, log=True)
        return accuracy(min(_TUNED_AT, counts[-1]), trial.params)

    first = [
        _USUAL | {"reduction": r, "logarithm": g}
        for r in ("whitened", "standard")
        for g in (True, False)
    ]
    settings = tuner.search("spectral classifier", objective, "accuracy", trials, first=first)[
        0
    ].params
    curve = {count: round(accuracy(count, settings), 4) for count in counts}
    count = next(
        count for count, value in curve.items() if value >= max(curve.values()) - tolerance
    )
    return member(ranking(slice(None), settings["logarithm"]), count, settings | {"curve": curve})


def paper_members(
    pixels: Pixels, wavelengths: NDArray[Any], angle: float, seed: int
) -> list[Spectral]:
    """Every classifier on every subset of the paper's section 3.1."""
    ladder = pcalo_ladder(pixels.features[:, : len(wavelengths)].astype(float), wavelengths)
    subsets: list[dict[str, Any]] = [{"subset": name, "bands": own} for name, own in ladder.items()]
    subsets += [
        {"subset": f"14 {n}", "bands": ladder["all bands"], "reduction": n} for n in ("MNF", "PCA")
    ]
    extras = list(range(len(wavelengths), pixels.features.shape[1]))
    subsets = [subset | {"bands": subset["bands"] + extras} for subset in subsets]
    return [
        Spectral(classifier=c, angle=angle, seed=seed, **s) for s in subsets for c in _CLASSIFIERS
    ]
