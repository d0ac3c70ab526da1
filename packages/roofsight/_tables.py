"""``tables``."""

from roofsight_core.files import StrPath
from roofsight_pipelines.paper_tables import Tables, make_tables
from roofsight_pipelines.project import open_project
from roofsight_pipelines.tracking import project_store, record_run
from roofsight_pipelines.training import update_stages


def tables(project: StrPath = ".") -> Tables:
    """The roof-fusion paper's tables 2, 3 and 4 for the project, which is trained first if need be.

    They are also logged to its run.
    """
    opened = open_project(project)
    update_stages(opened)
    result = make_tables(opened)
    with project_store(opened) as store:
        run = record_run(opened, store)
        store.client.log_text(run, str(result), "tables/tables.txt")
        for number, table in enumerate((result.classes, result.networks, result.fusion), 2):
            store.client.log_text(
                run, table.to_json(orient="records", indent=1), f"tables/table-{number}.json"
            )
    return result
