"""Read the training and validation pixels, in every clear band."""

import geopandas as gpd

from roofsight_core.documents import read_record
from roofsight_core.files import atomic_folder
from roofsight_geo.spectra import Bands
from roofsight_pipelines.pixel_table import cut_pixels, write_table
from roofsight_pipelines.project import CHIPS, FOOTPRINTS, VIEWS, Project


def run(project: Project) -> None:
    roofs, bands = gpd.read_parquet(project / FOOTPRINTS), read_record(Bands, project / VIEWS)
    with atomic_folder(project / CHIPS) as folder:
        write_table(folder, *cut_pixels(project, roofs, bands))
