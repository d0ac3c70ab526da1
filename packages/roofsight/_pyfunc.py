"""What ``mlflow.pyfunc.load_model`` loads. Registered versions name this module: it must stay."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from roofsight_core.errors import InputError
from roofsight_geo.inventory import prediction_columns
from roofsight_geo.rasters import IMAGE, RasterOptions
from roofsight_serving.bundle import open_bundle
from roofsight_serving.manifest import PROBABILITIES
from roofsight_serving.runtime import Network, load_network

_INPUTS = {"footprints", "accept_drift", *RasterOptions.model_fields}


class Model:
    def __init__(self, folder: Path) -> None:
        self.bundle = open_bundle(folder)

    @cached_property
    def network(self) -> Network:
        return load_network(self.bundle, "auto")

    def predict(self, model_input: Any, params: Any = None) -> Any:
        """Score a job or ready chips.

        A job is a dict of the inputs of ``roofsight.score``, or a table with a row for each job.
        A model with one view of imagery also takes RGB bytes shaped (n, size, size, 3).
        """
        from roofsight._score import score

        manifest = self.bundle.manifest
        views = manifest.inputs.views if manifest.task == "classify" else []
        chip = views[0].shape() if len(views) == 1 and views[0].source == IMAGE else None
        if isinstance(model_input, np.ndarray):
            if model_input.dtype == np.uint8 and model_input.shape[1:] == chip:
                chances = self.network.on_all_cores({views[0].name: model_input})[PROBABILITIES]
                return pd.DataFrame(prediction_columns(manifest.classes, chances.astype(float)))
        elif isinstance(model_input, Mapping | pd.DataFrame) and set(model_input) <= _INPUTS:
            jobs = (
                [model_input]
                if isinstance(model_input, Mapping)
                else model_input.to_dict("records")
            )
            return pd.concat([score(self.bundle.folder, **job) for job in jobs])
        raise InputError(
            'Give {"footprints": FILE, "image": RASTERS}'
            + (f", or chips as a uint8 array shaped {('n', *chip)}" if chip else "")
        )


def _load_pyfunc(path: str) -> Model:
    return Model(Path(path))
