"""Inventories made by code, as a model would have written them."""

import numpy as np
from rasterio.transform import from_origin

from roofsight_geo.inventory import prediction_columns
from tests.scenes import NORTH, WEST, village, write_raster

MATERIALS = ["blue_tarpaulin", "concrete", "healthy_metal", "incomplete", "irregular_metal"]


def judged(frame, names, sure=0.99, classes=MATERIALS, target="material"):
    """The frame with predictions of those names. A name of None was not seen."""
    sure = np.broadcast_to(sure, len(frame))[:, None]
    hit = np.array(names, object)[:, None] == np.array(classes)
    chances = np.where(hit, sure, (1 - sure) / (len(classes) - 1))
    chances[~hit.any(axis=1)] = np.nan
    return frame.assign(
        **prediction_columns({target: classes}, chances),
        roof_status=np.where(hit.any(axis=1), "ok", "no_data"),
        roof_seen=False,
        roof_model="town@0123456789ab",
    )


def inventory(names, sure=0.99, **layout):
    return judged(village(len(names), **layout), names, sure)


def survey(names, **columns):
    return village(len(names), roof_material=names, **columns)


def field(path, values, cell=1.0, **profile):
    """A raster of one quantity, from the scene's top left corner."""
    transform = from_origin(WEST, NORTH, cell, cell)
    return write_raster(path, np.asarray(values, np.float32)[None], transform, **profile)
