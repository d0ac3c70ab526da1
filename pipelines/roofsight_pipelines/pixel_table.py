"""The labelled pixels of a project's cubes, as a table."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors.torch import load_file

from roofsight_core.errors import GateError, InputError
from roofsight_core.threads import ahead
from roofsight_geo.footprints import measure_footprints
from roofsight_geo.reading import cheapest_order
from roofsight_geo.spectra import Bands, SpectraReader
from roofsight_models.spectral.classifiers import Pixels, SpectralModel
from roofsight_models.spectral.member import Spectral
from roofsight_pipelines.learning import Labelled
from roofsight_pipelines.plan import read_plan
from roofsight_pipelines.project import CHIPS, NETWORKS, Project
from roofsight_pipelines.surveys import by_survey, open_survey, read_catalogue

_MOST_OF_A_ROOF, _MOST_PIXELS = 400, 200_000
_TABLE = "pixels.npz"


def shared_bands(project: Project) -> Bands:
    """The clear bands of the first cube that all the others cover too."""
    surveys, settings = read_catalogue(project).labelled, project.params.spectral
    opened = [open_survey(project, name, survey) for name, survey in surveys.items()]
    spectra = [spectrum for each in opened if each.cube for spectrum in each.cube.spectra]
    wavelengths = spectra[0].clear()
    for spectrum in spectra[1:]:
        wavelengths = wavelengths[~np.isnan(spectrum.resampling(wavelengths)[0])]
    for low, high in settings.avoid_nm:
        wavelengths = wavelengths[(wavelengths < low) | (wavelengths > high)]
    if not len(wavelengths):
        raise InputError("The cubes share no clear wavelength outside spectral.avoid_nm.")
    if settings.heights and not all(each.heights for each in opened):
        raise InputError("spectral.heights needs heights in every survey. Set it to false.")
    return Bands(
        wavelengths=wavelengths.tolist(), roof_mask=settings.roof_mask, height=settings.heights
    )


def cut_pixels(project: Project, roofs: Any, bands: Bands) -> tuple[Any, Any]:
    """The features of each pixel, and the row of its roof."""
    footprints = measure_footprints(roofs.geometry)
    most = int(np.clip(_MOST_PIXELS // max(len(roofs), 1), 2, _MOST_OF_A_ROOF))
    parts = {-1: np.zeros((0, bands.width), np.float32)}
    for rows, _, rasters in by_survey(project, roofs):
        order = cheapest_order(replace(rasters, heights=None), footprints[rows])
        with closing(SpectraReader(rasters, bands)) as reader:
            for row, roof in zip(order, ahead(reader.under(footprints[rows]), order), strict=True):
                parts[rows[row]] = roof.features[:: len(roof.features) // most + 1].copy()
    every, ordered = zip(*sorted(parts.items()), strict=True)
    return np.concatenate(ordered), np.repeat(every, list(map(len, ordered)))


def sides_of(labelled: Labelled, features: Any, rows: Any) -> tuple[Pixels, Pixels]:
    """The training pixels, grouped by block, and the validation pixels, grouped by roof."""
    labels, trains = labelled.numbers[rows, 0], labelled.trains[rows]
    (target, classes), blocks = *labelled.classes.items(), pd.factorize(labelled.roofs.block)[0]
    for number in sorted({*range(len(classes))} - {*labels[trains].tolist()}):
        raise GateError(
            f"No training pixel of {target} '{classes[number]}' is left. If the labels are not all "
            "roofs, set spectral.roof_mask to false. Else check the cube's nodata and its scale."
        )
    return Pixels(features, labels, blocks[rows])[trains], Pixels(features, labels, rows)[
        ~trains & (labels >= 0)
    ]


def write_table(folder: Path, features: Any, rows: Any) -> None:
    np.savez(folder / _TABLE, features=features, rows=rows)


def read_sides(project: Project, labelled: Labelled) -> tuple[Pixels, Pixels]:
    with np.load(project / CHIPS / _TABLE) as table:
        return sides_of(labelled, table["features"], table["rows"])


def load_spectral(project: Project, number: int) -> SpectralModel:
    member = read_plan(project, Spectral).members[number]
    return SpectralModel(member, load_file(project / NETWORKS / f"{number}.safetensors"))
