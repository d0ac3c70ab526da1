"""Write down what DVC cannot watch: the rasters' content, and the code behind each stage."""

import hashlib
import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from roofsight_core.digests import data_digest, file_digest
from roofsight_core.documents import read_document
from roofsight_core.files import write_json, write_text
from roofsight_core.threads import ahead
from roofsight_core.version import __version__
from roofsight_geo.rasters import KINDS, Rasters
from roofsight_geo.sources import is_url
from roofsight_geo.versions import file_version
from roofsight_pipelines.project import FINGERPRINTS, Project
from roofsight_pipelines.stages import module_of
from roofsight_pipelines.surveys import open_survey, read_catalogue

# The rooms, and the modules of this room, that each stage's result depends on.
_CODE = {
    "gate": ("geo gates report", "annotations buildings grounds ledger selection tables presets"),
    "tune": ("geo models metrics", "learning plan presets searching tables pixel_table tiling"),
    "chips": ("geo", "learning pixel_table tiling"),
    "train": ("geo models metrics", "learning plan tables teaching pixel_table tiling"),
    "fuse": ("geo models metrics", "choice learning presets tables pixel_table tiling"),
    "export": ("geo models serving", "choice exporting learning plan pixel_table tiling"),
    "evaluate": ("geo metrics serving report", "card tables testing"),
}
# Sections that params.yaml may leave out. DVC would refuse such a file if dvc.yaml named them.
_SETTINGS: dict[str, Any] = {
    "gate": {"task": True, "segment": {"ignore"}},
    "tune": {"segment", "spectral"},
    "fuse": {"calibration"},
    "export": {"export"},
}


def run(project: Project) -> None:
    project.params  # noqa: B018  (a mistake in it should stop the first stage)
    catalogue, folder = read_catalogue(project), project / FINGERPRINTS
    cache = project.scratch / "digests.json"
    digests = read_document(cache) if cache.exists() else {}
    # Locations are left out: the same rasters in another place change nothing.
    rasters = {
        name: survey.model_dump(exclude=set(KINDS))
        | {"rasters": _survey_digests(open_survey(project, name, survey), digests)}
        for name, survey in catalogue.labelled.items()
    }
    write_json(cache, digests)
    write_json(folder / "rasters.json", rasters)
    write_json(folder / "batches.json", [batch.model_dump() for batch in catalogue.batches])
    for stage in _CODE:
        settings = project.params.model_dump(include=_SETTINGS.get(stage, set()))
        code = _code_digest(stage, project.params.task)
        lines = [f"roofsight {__version__} {code}", *map(str, settings.items())]
        write_text(folder / f"{stage}.txt", "\n".join(lines) + "\n")


def _survey_digests(rasters: Rasters, cache: dict[str, Any]) -> dict[str, list[str]]:
    """By kind, one for each raster in order of priority, over all of its files."""

    def digest(file: str) -> str:
        if not os.path.isfile(file):
            return ""
        stamp = file_version(file)
        if cache.get(file, [None])[0] != stamp:
            cache[file] = [stamp, file_digest(Path(file))]
        return str(cache[file][1])

    def whole(raster: Any) -> str:
        if is_url(raster.path):
            return data_digest(file_version(raster.path))
        # QGIS adds statistics to an .aux.xml on opening a raster, so only its meaning counts.
        files = sorted(digest(file) for file in raster.files if not file.endswith(".aux.xml"))
        corners = (
            raster.lonlat(np.array([[0.0, 0.0], [raster.width, raster.height]]))
            if raster.crs
            else np.zeros(0)
        )
        return data_digest([files, corners.round(7).tolist(), raster.meaning])

    mosaics, heights = {"cube" if rasters.cube else "image": rasters.picture}, rasters.heights
    if heights and not heights.clouds:
        mosaics |= {
            "ndsm" if heights.above_ground else "dsm": heights.surface,
            "dtm": heights.terrain,
        }
    digests = {kind: list(ahead(whole, each.rasters)) for kind, each in mosaics.items() if each}
    clouds = heights.clouds if heights else ()
    return digests | ({"points": list(ahead(digest, clouds))} if clouds else {})


def _code_digest(stage: str, task: str) -> str:
    here, (rooms, modules) = Path(__file__).parents[1], _CODE[stage]
    own = module_of(stage, task).partition(".")[2].replace(".", "/")
    files = [here / f"{name}.py" for name in (own, *modules.split())]
    for room in rooms.split():
        spec = find_spec(f"roofsight_{room}")
        assert spec and spec.origin
        found = (
            path for path in Path(spec.origin).parent.rglob("*") if path.suffix in (".py", ".html")
        )
        files += sorted(found, key=Path.as_posix)
    source = "".join(path.read_text(encoding="utf-8") for path in files)
    return hashlib.sha256(source.encode()).hexdigest()[:16]
