"""Fit a job's rasters to what a model reads, or say why they do not fit."""

from dataclasses import replace

from roofsight_core.errors import InputError
from roofsight_core.progress import note
from roofsight_geo.rasters import HEIGHTS, IMAGE, Rasters
from roofsight_serving.manifest import Inputs


def rasters_for(inputs: Inputs, rasters: Rasters, bands_stated: bool = True) -> Rasters:
    """What a model reads of these rasters, provided that they hold what it needs."""
    if inputs.bands:
        if rasters.cube is None:
            raise InputError("This model judges spectra. Give a hyperspectral image with --cube.")
        if inputs.bands.height and rasters.heights is None:
            raise InputError("This model reads heights too. Give --dsm, --ndsm or --points.")
        rasters.cube.require(inputs.bands.wavelengths)
        return rasters
    rasters = replace(rasters, cube=None)
    if inputs.needs == IMAGE and rasters.image is None:
        raise InputError("This model judges imagery. Give it with --image.")
    if inputs.needs == HEIGHTS and rasters.heights is None:
        raise InputError("This model judges heights. Give them with --dsm, --ndsm or --points.")
    rasters = rasters if inputs.needs == IMAGE else replace(rasters, image=None)
    for raster in rasters.image.rasters if rasters.image and not bands_stated else ():
        if stated := inputs.stated_bands.get(raster.band_count):
            raise InputError(
                f"The model was trained with --bands {','.join(map(str, stated))} on imagery "
                f"with as many bands as {raster.path}. "
                "Say which are red, green and blue here, with --bands."
            )
    return rasters


def whites_for(inputs: Inputs, rasters: Rasters) -> list[float]:
    if not (image := rasters.image):
        return []
    whites = image.whites(inputs.white_levels)
    if deep := {w for r, w in zip(image.rasters, whites, strict=True) if not r.is_eight_bit}:
        levels = " or ".join(f"{level:g}" for level in sorted(deep))
        note(f"Reading a pixel value of {levels} as white; --white-level sets another.")
    return whites
