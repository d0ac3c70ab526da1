"""Cut the training and validation ground into tiles."""

import geopandas as gpd

from roofsight_core.documents import read_record
from roofsight_core.progress import note
from roofsight_pipelines.project import CHIPS, FOOTPRINTS, VIEWS, Project
from roofsight_pipelines.tiling import Tiling, write_tiles


def run(project: Project) -> None:
    tiling = read_record(Tiling, project / VIEWS)
    note(f"Cutting tiles at {tiling.pixel_m:g} m a pixel.")
    write_tiles(project, gpd.read_parquet(project / FOOTPRINTS), tiling, project / CHIPS)
