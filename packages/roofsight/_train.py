"""``train``."""

from roofsight_core.files import StrPath
from roofsight_pipelines.project import open_project
from roofsight_pipelines.starting import start_from_champion
from roofsight_pipelines.tracking import project_store
from roofsight_pipelines.training import Trained, register, update_stages


def train(project: StrPath = ".", *, from_champion: bool = False) -> Trained:
    """Rerun the stages that are out of date, and register the bundle if it is new.

    ``from_champion`` makes this and later trainings start from the champion's networks.
    """
    if from_champion:
        start_from_champion(open_project(project))
    opened = open_project(project)
    update_stages(opened)
    with project_store(opened) as store:
        return register(opened, store)
