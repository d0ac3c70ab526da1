"""``demo``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from roofsight._change import change
from roofsight._evaluate import evaluate
from roofsight._intake import init
from roofsight._report import report
from roofsight._risk import risk
from roofsight._score import score
from roofsight._train import train
from roofsight_core.errors import InputError
from roofsight_core.files import StrPath, atomic_folder
from roofsight_core.progress import note
from roofsight_demo.files import NOTICE, IslandFiles, island_files, write_island
from roofsight_geo.layers import read_layer
from roofsight_metrics.evaluation import Evaluation
from roofsight_pipelines.project import is_project

_SURGE_M, _GUST = 4.0, "150 km/h"


@dataclass(frozen=True)
class Demo:
    island: IslandFiles
    project: Path
    inventory: Path
    map: Path
    evaluations: dict[str, Evaluation]


def demo(folder: StrPath = "roofsight-demo", *, buildings: int = 900) -> Demo:
    """Draw a synthetic island, train on it, and map it before and after a storm.

    In its own folder again, it carries on.
    """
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
    storm = island_files(folder / "synthetic-island-after")
    if not storm.footprints.exists():
        note("Drawing the island again, after a storm.")
        with atomic_folder(storm.image.parent) as draft:
            write_island(draft, len(read_layer(island.footprints).frame), storm=True)
    before, after = (
        score(project, footprints=island.footprints, image=image, out=out, overwrite=True)
        for image, out in (
            (island.image, folder / "synthetic-roofs.gpkg"),
            (storm.image, folder / "synthetic-roofs-after.gpkg"),
        )
    )
    page = map_storm(before, after, island, storm, folder, project)
    evaluations = evaluate(before, truth=island.truth)
    return Demo(island, project, Path(before.attrs["path"]), page, evaluations)


def map_storm(
    before: Any,
    after: Any,
    island: IslandFiles,
    storm: IslandFiles,
    folder: Path,
    model: Path | None,
) -> Path:
    """What the storm did, and what the next surge or storm would find."""
    after = risk(after, hazard="flood", dtm=storm.dtm, surge=_SURGE_M)
    after = risk(after, hazard="wind", intensity=_GUST, dtm=storm.dtm)
    changed = change(before, after, out=folder / "synthetic-change.gpkg", overwrite=True)
    return report(
        changed,
        image=storm.image,
        before_image=island.image,
        model=model,
        title="An island before and after a storm",
        notice=NOTICE,
        out=folder / "synthetic-map.html",
        overwrite=True,
    )
