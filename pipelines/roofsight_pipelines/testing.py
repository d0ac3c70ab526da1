"""Score a project's test buildings with a bundle, through the scoring engine."""

from dataclasses import replace
from typing import Any

import pandas as pd

from roofsight_core.errors import InputError
from roofsight_geo.footprints import measure_footprints
from roofsight_pipelines.project import Project
from roofsight_pipelines.surveys import open_survey, read_catalogue
from roofsight_serving.engine import Execution, Local
from roofsight_serving.fitting import rasters_for, whites_for
from roofsight_serving.manifest import Manifest
from roofsight_serving.roofs import RoofJob, score_footprints
from roofsight_serving.runtime import Network


def predict_buildings(
    project: Project, manifest: Manifest, network: Network, roofs: Any, heights: bool = True
) -> Any:
    """The inventory's columns for ``roofs``, each scored on the imagery of its own survey."""
    surveys, parts = read_catalogue(project).surveys, []
    for name, rows in roofs.groupby("survey"):
        if name not in surveys:
            raise InputError(
                f"Test buildings need the survey '{name}'. Put it back in surveys.yaml."
            )
        rasters = open_survey(project, name, surveys[name])
        rasters = (
            rasters if heights and manifest.inputs.reads_heights else replace(rasters, heights=None)
        )
        rasters = rasters_for(manifest.inputs, rasters)
        job = RoofJob(rasters, manifest.inputs.views, whites_for(manifest.inputs, rasters))
        strictly = Execution(Local(network), most_damage=None)
        columns = score_footprints(manifest, job, measure_footprints(rows.geometry), strictly)
        parts.append(pd.DataFrame(columns).set_axis(rows.index))
    return pd.concat(parts).loc[roofs.index]
