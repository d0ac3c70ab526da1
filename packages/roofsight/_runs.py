"""``runs`` and ``ui``."""

import webbrowser
from contextlib import ExitStack, suppress

from roofsight_core.files import StrPath
from roofsight_pipelines.project import open_project
from roofsight_pipelines.tracking import project_store
from roofsight_registry.history import Run, list_runs
from roofsight_registry.server import serving


def runs(project: StrPath = ".") -> list[Run]:
    """The project's trainings, oldest first, with their versions and decisions."""
    opened = open_project(project)
    with project_store(opened) as store:
        return list_runs(store, opened.params.name)


def ui(project: StrPath = ".", *, port: int | None = None, browser: bool = True) -> str:
    """Serve the project's runs on loopback until interrupted, or open the team's server.

    The address is printed at once, and returned at the end.
    """
    opened = open_project(project)
    with project_store(opened) as store, ExitStack() as stack:
        experiment = store.experiment(opened.params.name)
        page = f"/#/experiments/{experiment}/runs?workflowType=machine_learning"
        address, process = store.title.rstrip("/"), None
        if not store.uri.startswith(("http://", "https://")):
            address, process = stack.enter_context(serving(store, port))
        print(
            f"MLflow is at {address}{page}" + (" (Ctrl-C stops it)" if process else ""), flush=True
        )
        if browser:
            webbrowser.open(address + page)
        with suppress(KeyboardInterrupt):
            if process:
                process.wait()
    return address + page
