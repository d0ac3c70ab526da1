"""A segmenter's labelled ground, cut into tiles on disk."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from roofsight_core.documents import Strict, read_record
from roofsight_core.errors import GateError
from roofsight_core.files import write_json
from roofsight_core.progress import progress_bar
from roofsight_core.threads import ahead
from roofsight_geo.burning import Stencil
from roofsight_geo.ground_grid import GroundGrid, grid_over
from roofsight_geo.reading import Reader, input_shapes
from roofsight_geo.views import View
from roofsight_geo.windows import cut_window
from roofsight_metrics.splits import TEST, TRAIN, VALIDATION
from roofsight_models.segment.member import Segmenter
from roofsight_models.segment.network import SegmentNetwork
from roofsight_models.segment.tiles import TESTING, TRAINING, VALIDATING, Tiles
from roofsight_models.segment.training import Ground
from roofsight_models.weights import load_module
from roofsight_pipelines.learning import Imagery, Labelled, array_folder, load_array
from roofsight_pipelines.plan import read_plan
from roofsight_pipelines.project import NETWORKS, Project
from roofsight_pipelines.surveys import by_survey
from roofsight_pipelines.tables import GROUND

_SIDES = {TRAIN: TRAINING, VALIDATION: VALIDATING, TEST: TESTING}
_MOST_VALIDATED = 48
_SIDE, _BUILDING = "side", "building"


class Tiling(Strict):
    views: list[View]
    pixel_m: float
    as_paper: bool
    """Tiles do not overlap, and those with no building are dropped."""

    @classmethod
    def of(cls, member: Segmenter) -> "Tiling":
        return cls(views=member.views, pixel_m=member.pixel_m, as_paper=member.recipe == "paper")

    @property
    def margin(self) -> int:
        return 0 if self.as_paper else self.views[0].size // 4


def write_tiles(project: Project, roofs: Any, tiling: Tiling, out: Path) -> None:
    size, imagery = tiling.views[0].size, Imagery()
    stride, jobs = size - 2 * tiling.margin, []
    for rows, survey, rasters in by_survey(project, roofs):
        rasters = rasters if len(tiling.views) > 1 else replace(rasters, heights=None)
        grid, own = grid_over(rasters.main, tiling.pixel_m), roofs.iloc[rows]
        outlines = grid.from_lonlat(own.geometry.to_numpy())
        ground = grid.from_lonlat(shapely.from_wkb(own[GROUND].to_numpy()))
        sides = own.side.map(_SIDES).to_numpy(int)
        layers = {
            _SIDE: Stencil((ground, sides), (outlines, sides)),
            _BUILDING: Stencil((outlines, rows + 1)),
        }
        corners = grid.tiles_over(outlines if tiling.as_paper else ground, stride) * stride
        reader = Reader(rasters, imagery.whites(rasters.main, survey))
        jobs.append((reader, partial(_tile, reader, grid, tiling, layers), corners - tiling.margin))

    shapes = input_shapes(tiling.views) | {
        _SIDE: ((size,) * 2, "u1"),
        _BUILDING: ((size,) * 2, "i4"),
    }
    count, done = sum(len(corners) for *_, corners in jobs), 0
    with (
        array_folder(out, count, shapes) as (folder, arrays),
        progress_bar("Cutting", count, "tiles") as bar,
    ):
        for reader, cut, corners in jobs:
            with closing(reader):
                for tile in ahead(cut, corners.tolist()):
                    for name in arrays:
                        arrays[name][done] = tile[name]
                    done += 1
                    bar.update()
        write_json(folder / "facts.json", asdict(imagery))
        write_json(folder / "tiling.json", tiling.model_dump())


def read_tiles(folder: Path, labels: Any) -> Tiles:
    """``labels`` has a row for each building, and a column of class numbers or none."""
    tiling = read_record(Tiling, folder / "tiling.json")
    views = [load_array(folder, view.name) for view in tiling.views]
    numbers = labels[:, 0] if labels.shape[1] else np.full(len(labels), -1)
    side, building = load_array(folder, _SIDE), load_array(folder, _BUILDING)
    return Tiles(views, side, building, numbers, tiling.margin)


def ground_for(labelled: Labelled, folder: Path) -> Ground:
    tiles = read_tiles(folder, labelled.numbers)
    if not len(tiles.holding(TRAINING)):
        raise GateError(
            "The imagery shows none of the training ground. "
            "Check its extent, nodata value and mask with `roofsight check`."
        )
    return Ground(tiles, sum(map(len, labelled.classes.values())))


def validation_tiles(tiles: Tiles) -> Any:
    return tiles.holding(VALIDATING, _MOST_VALIDATED)


def load_segmenter(project: Project, number: int, flips: bool = False) -> SegmentNetwork:
    plan = read_plan(project, Segmenter)
    network = SegmentNetwork(plan.members[number], sum(map(len, plan.classes.values())))
    load_module(network, project / NETWORKS / f"{number}.safetensors")
    network.flips = flips
    return network.eval()


def _tile(
    reader: Reader,
    grid: GroundGrid,
    tiling: Tiling,
    layers: Mapping[str, Stencil],
    corner: list[int],
) -> dict[str, Any]:
    inputs, seen = cut_window(reader, grid, tiling.views, *corner)
    for name, stencil in layers.items():
        drawn = stencil.drawn(grid.transform(*corner), (len(seen),) * 2, 0)
        inputs[name] = seen * (0 if drawn is None else drawn)
    return inputs
