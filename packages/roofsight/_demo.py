"""``demo``."""

from dataclasses import dataclass
from pathlib import Path

from roofsight._evaluate import evaluate
from roofsight._intake import init
from roofsight._score import score
from roofsight._train import train
from roofsight_core.errors import InputError
from roofsight_core.files import StrPath
from roofsight_core.progress import note
from roofsight_demo.files import NOTICE, IslandFiles, island_files, write_island
from roofsight_metrics.evaluation import Evaluation
from roofsight_pipelines.project import is_project
from roofsight_report.overview import draw_overview


@dataclass(frozen=True)
class Demo:
    island: IslandFiles
    project: Path
    inventory: Path
    map: Path
    evaluations: dict[str, Evaluation]


def demo(folder: StrPath = "roofsight-demo", *, buildings: int = 900) -> Demo:
    """Draw a synthetic island, train on it and score it. In its own folder again, it carries on."""
    folder = Path(folder)
    if not 150 <= buildings <= 5000:
        raise InputError("The demo draws 150 to 5,000 buildings.")
    island, project = island_files(folder / "synthetic-island"), folder / "project"
    if (
        folder.exists()
        and not island.image.parent.exists()
        and (folder.is_file() or any(folder.iterdir()))
    ):
        raise InputError(f"{folder} exists and is not an earlier demo. Name a new folder.")
    if not is_project(project):
        note(f"Drawing an island. {NOTICE}")
        write_island(island.image.parent, buildings)
        init(
            project,
            labels=island.labels,
            image=island.image,
            target=["material", "shape"],
            id_column="building",
            set={"name": "synthetic-island"},
        )
    train(project)
    out, picture = folder / "synthetic-roofs.gpkg", folder / "synthetic-map.png"
    inventory = score(
        project, footprints=island.footprints, image=island.image, out=out, overwrite=True
    )
    draw_overview(inventory, island.image, NOTICE, picture)
    evaluations = evaluate(inventory, truth=island.truth)
    return Demo(island, project, Path(inventory.attrs["path"]), picture, evaluations)
