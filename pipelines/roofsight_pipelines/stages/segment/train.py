"""Train the planned segmenters."""

from roofsight_models.segment.member import Segmenter
from roofsight_pipelines.learning import read_labelled
from roofsight_pipelines.plan import read_plan
from roofsight_pipelines.project import CHIPS, Project
from roofsight_pipelines.teaching import train_members
from roofsight_pipelines.tiling import ground_for


def run(project: Project) -> None:
    ground = ground_for(read_labelled(project), project / CHIPS)
    train_members(project, read_plan(project, Segmenter), lambda member: ground)
