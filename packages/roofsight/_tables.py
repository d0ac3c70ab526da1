"""``tables``."""

from collections.abc import Callable

from roofsight_core.files import StrPath
from roofsight_pipelines.paper_tables.classify import Tables, make_tables
from roofsight_pipelines.paper_tables.segment import DwellingTables, make_dwelling_tables
from roofsight_pipelines.paper_tables.spectral import BandTables, make_band_tables
from roofsight_pipelines.project import Project, open_project
from roofsight_pipelines.tracking import project_store, record_run
from roofsight_pipelines.training import update_stages

_TABLES: dict[str, Callable[[Project], Tables | DwellingTables | BandTables]] = {
    "classify": make_tables,
    "segment": make_dwelling_tables,
    "spectral": make_band_tables,
}


def tables(project: StrPath = ".") -> Tables | DwellingTables | BandTables:
    """The tables of the paper that the project's task follows. It is trained first if need be.

    They are also logged to its run.
    """
    opened = open_project(project)
    update_stages(opened)
    result = _TABLES[opened.params.task](opened)
    with project_store(opened) as store:
        run = record_run(opened, store)
        store.client.log_text(run, str(result), "tables/tables.txt")
        for number, table in result.numbered.items():
            store.client.log_text(
                run, table.to_json(orient="records", indent=1), f"tables/table-{number}.json"
            )
    return result
