"""The buildings that a model learns from: their labels, and their chips on disk."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from roofsight_core.files import atomic_folder, write_json
from roofsight_core.progress import progress_bar
from roofsight_geo.cutter import LEAST_SEEN
from roofsight_geo.footprints import measure_footprints
from roofsight_geo.mosaic import Mosaic
from roofsight_geo.rasters import HEIGHTS, IMAGE
from roofsight_geo.reading import HAS_HEIGHTS, cut_chips, input_shapes
from roofsight_geo.views import View
from roofsight_metrics.splits import TRAIN
from roofsight_pipelines.project import FOOTPRINTS, LABELS, Project
from roofsight_pipelines.surveys import Survey, by_survey
from roofsight_pipelines.tables import labels_of


@dataclass(frozen=True)
class Labelled:
    roofs: Any
    classes: dict[str, list[str]]
    numbers: Any
    """(buildings, targets): class numbers, and -1 for no label."""

    @property
    def trains(self) -> Any:
        return (self.roofs.side == TRAIN).to_numpy()

    def columns(self, targets: Sequence[str]) -> Any:
        return self.numbers[:, [list(self.classes).index(target) for target in targets]]


def read_labelled(project: Project) -> Labelled:
    roofs, labels = (
        gpd.read_parquet(project / FOOTPRINTS),
        labels_of(pd.read_parquet(project / LABELS)),
    )
    classes = {
        target: sorted(labels[target][roofs.side == TRAIN].dropna().unique()) for target in labels
    }
    numbers = [pd.Index(classes[target]).get_indexer(labels[target]) for target in classes]
    return Labelled(roofs, classes, np.array(numbers, np.int64).reshape(-1, len(roofs)).T)


@dataclass
class Imagery:
    """What a bundle must know of the imagery that it learned from."""

    white_levels: dict[str, float] = field(default_factory=dict)
    stated_bands: dict[int, Any] = field(default_factory=dict)
    resolution_m: float = 0.0

    def whites(self, image: Mosaic, survey: Survey) -> list[float]:
        """Note a survey, and give the same levels that the bundle will choose when it scores it."""
        whites = image.whites(self.white_levels)
        for raster, white in zip(image.rasters, whites, strict=True):
            self.resolution_m = max(self.resolution_m, round(raster.resolution_m(), 4))
            if survey.bands not in (None, (1, 2, 3)):
                self.stated_bands[raster.band_count] = raster.bands
            if not raster.is_eight_bit:
                self.white_levels.setdefault(raster.dtype, white)
        return whites


def write_chips(project: Project, roofs: Any, views: Sequence[View], out: Path) -> None:
    """One array for each input, row for row with ``roofs``, and which rows each source shows."""
    footprints, count = measure_footprints(roofs.geometry), len(roofs)
    sources = {view.source for view in views}
    shown = {source: np.zeros(count, bool) for source in (IMAGE, HEIGHTS)}
    imagery = Imagery()
    shapes = input_shapes(views, with_margin=True)
    with (
        array_folder(out, count, shapes) as (folder, arrays),
        progress_bar("Cutting", count, "chips") as bar,
    ):
        for rows, survey, rasters in by_survey(project, roofs):
            rasters, whites = rasters if HEIGHTS in sources else replace(rasters, heights=None), []
            if IMAGE in sources and rasters.image:
                whites = imagery.whites(rasters.image, survey)
            for chips in cut_chips(rasters, footprints[rows], views, whites, with_margin=True):
                here = rows[chips.rows]
                for key in arrays:
                    arrays[key][here] = chips.inputs[key]
                shown[IMAGE][here] = (chips.seen >= LEAST_SEEN) & (IMAGE in sources)
                if chips.heights:
                    shown[HEIGHTS][here] = (chips.heights.seen >= LEAST_SEEN) & (
                        chips.inputs[HAS_HEIGHTS] > 0
                    )
                bar.update(len(here))
        for source, mask in shown.items():
            np.save(folder / f"shown_{source}.npy", mask)
        np.save(folder / "sides_m.npy", np.linalg.norm(footprints.axes, axis=2).astype(np.float32))
        write_json(folder / "facts.json", asdict(imagery))


@contextmanager
def array_folder(
    out: Path, count: int, shapes: Mapping[str, Any]
) -> Iterator[tuple[Path, dict[str, Any]]]:
    """A folder that appears whole or not at all, and in it an array on disk for each shape."""
    with atomic_folder(out) as folder:
        arrays = {
            name: np.lib.format.open_memmap(folder / f"{name}.npy", "w+", dtype, (count, *shape))
            for name, (shape, dtype) in shapes.items()
        }
        yield folder, arrays
        while arrays:  # Windows cannot rename a folder while a file in it is mapped.
            arrays.popitem()[1].flush()


def finest_m(project: Project, roofs: Any) -> float:
    """The finest resolution among the surveys of these roofs."""
    return min(each.main.rasters[0].resolution_m() for *_, each in by_survey(project, roofs))


def load_array(folder: Path, name: str) -> Any:
    return np.load(folder / f"{name}.npy", mmap_mode="r")


def shown_by_source(folder: Path) -> dict[str, Any]:
    return {source: np.load(folder / f"shown_{source}.npy") for source in (IMAGE, HEIGHTS)}
