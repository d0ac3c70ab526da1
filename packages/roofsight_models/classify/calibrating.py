"""Calibrate a blend on answers that neither training nor the choice of the blend has flattered."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax

from roofsight_geo.rasters import HEIGHTS, IMAGE
from roofsight_metrics.calibration import Promise, fit_weights, promise
from roofsight_models.classify.ensemble import Blend, blended
from roofsight_models.classify.fusion import Choice, Panel

_FOLDS = 5


def calibrated(
    panel: Panel, choose: Choice, blocks: NDArray[Any], stale: float, accuracy: float
) -> tuple[Blend, list[Promise]]:
    """The blend, and its promise for each case that it knows: without heights, then with them.

    The whole choice is made again for each fold of the validation blocks, without that fold.
    """
    blend, fold = choose(panel), np.full(len(blocks), -1)
    block = pd.factorize(blocks[panel.validation], sort=True)[0]
    fold[panel.validation] = (block if len(set(block)) > 2 else np.arange(len(block))) % _FOLDS
    answers = np.full((2, len(blocks), panel.size), 1 / panel.size)
    for number in np.unique(fold[panel.validation]):
        rows = fold == number
        other = choose(replace(panel, validation=panel.validation & ~rows))
        opinions = {each: panel.opinion(each, rows) for each in other.image | other.heights}
        cases = [each for each in blended(other, opinions, stale) if each is not None]
        answers[0, rows], answers[1, rows] = cases[0].numpy(), cases[-1].numpy()

    sharpness, promises = [1.0, 1.0], []
    imaged = panel.shown[IMAGE] | (not blend.image)
    for case, shown in enumerate((imaged, imaged & panel.shown[HEIGHTS])):
        if (blend.image, blend.heights)[case]:
            rows = panel.validation & shown
            logits, truth = np.log(answers[case, rows] + 1e-12), panel.labels[rows]
            sharpness[case] = float(fit_weights([logits], truth)[0][0])
            chances = softmax(logits * sharpness[case], axis=1) if len(truth) else logits
            promises.append(promise(chances.max(axis=1), chances.argmax(axis=1) == truth, accuracy))
    return blend.model_copy(update={"sharpness": tuple(sharpness)}), promises
