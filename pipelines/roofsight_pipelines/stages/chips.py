"""Cut every training and validation chip into one array on disk."""

import geopandas as gpd
import numpy as np

from roofsight_core.files import atomic_folder, write_json
from roofsight_core.progress import counted, note, progress_bar
from roofsight_geo.cutter import LEAST_SEEN, cut_chips
from roofsight_geo.footprints import measure_footprints
from roofsight_pipelines.params import MARGIN
from roofsight_pipelines.project import CHIPS, FOOTPRINTS, Project
from roofsight_pipelines.surveys import open_survey, read_catalogue


def run(project: Project) -> None:
    roofs, spec = gpd.read_parquet(project / FOOTPRINTS), project.params.chips.spec
    note(f"Cutting {counted(len(roofs), 'chip')}.")
    footprints, margin = measure_footprints(roofs.geometry), round(spec.size * MARGIN)
    side = spec.size + 2 * margin
    pixel_m = np.linalg.norm(footprints.axes, axis=2) * spec.grow / spec.size
    seen = np.zeros(len(roofs))
    white_levels: dict[str, float] = {}
    resolutions: list[float] = []
    with (
        atomic_folder(project / CHIPS) as folder,
        progress_bar("Cutting", len(roofs), "chips") as bar,
    ):
        shape = (len(roofs), side, side, 3)
        pixels = np.lib.format.open_memmap(folder / "pixels.npy", "w+", np.uint8, shape)
        for name, survey in read_catalogue(project).labelled.items():
            rows, mosaic = np.flatnonzero(roofs.survey == name), open_survey(project, name, survey)
            # The same levels that the bundle will choose for this survey when it scores.
            whites = mosaic.whites(white_levels)
            for raster, white in zip(mosaic.rasters, whites, strict=True):
                if not raster.is_eight_bit:
                    white_levels.setdefault(raster.dtype, white)
            resolutions += [raster.resolution_m() for raster in mosaic.rasters]
            placed = footprints[rows].shifted(survey.shift)
            for chips in cut_chips(mosaic, placed, spec, whites, margin):
                pixels[rows[chips.rows]], seen[rows[chips.rows]] = chips.pixels, chips.seen
                bar.update(len(chips.rows))
        pixels.flush()
        del pixels  # Windows cannot rename a folder while a file in it is mapped.
        np.save(folder / "pixel_m.npy", pixel_m.astype(np.float32))
        np.save(folder / "usable.npy", seen >= LEAST_SEEN)
        facts = {
            "chip": spec.model_dump(),
            "white_levels": white_levels,
            "resolution_m": round(max(resolutions), 4),
        }
        write_json(folder / "facts.json", facts)
    if unseen := int((seen < LEAST_SEEN).sum()):
        note(f"Warning: left out {counted(unseen, 'building')} that the imagery hardly shows.")
