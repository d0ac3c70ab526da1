"""Cut the planned views of every training and validation building."""

import geopandas as gpd
import numpy as np

from roofsight_core.documents import read_document
from roofsight_core.progress import counted, note
from roofsight_geo.views import View
from roofsight_pipelines.learning import shown_by_source, write_chips
from roofsight_pipelines.project import CHIPS, FOOTPRINTS, VIEWS, Project


def run(project: Project) -> None:
    roofs = gpd.read_parquet(project / FOOTPRINTS)
    views = [View(**each) for each in read_document(project / VIEWS)]
    note(f"Cutting chips of {counted(len(roofs), 'building')}.")
    write_chips(project, roofs, views, project / CHIPS)
    shown = shown_by_source(project / CHIPS)
    for source in dict.fromkeys(view.source for view in views):
        if unseen := int(np.sum(~shown[source])):
            note(f"Left out of the {source} chips: {counted(unseen, 'building')} with no data.")
