"""Everything that shows a place: imagery, heights, and how to read them."""

import os
import weakref
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from roofsight_core.documents import Strict
from roofsight_core.files import as_list
from roofsight_geo.cubes import Cube, open_cube
from roofsight_geo.mosaic import Mosaic, open_mosaic
from roofsight_geo.sources import (
    CUBE_SUFFIXES,
    HEIGHT_SUFFIXES,
    POINT_SUFFIXES,
    RASTER_SUFFIXES,
    find_rasters,
    located,
)

IMAGE, HEIGHTS, CUBE = "image", "heights", "cube"
KINDS = {
    IMAGE: RASTER_SUFFIXES,
    **dict.fromkeys(("dsm", "dtm", "ndsm"), HEIGHT_SUFFIXES),
    "points": POINT_SUFFIXES,
    CUBE: CUBE_SUFFIXES,
}
"""Each option that names files, and the extensions that it looks for in a folder."""


def _split(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


Paths = Annotated[list[str], BeforeValidator(as_list), Field(default_factory=list)]
Band = Annotated[int, Field(ge=1)]


class Locations(Strict):
    image: Paths
    dsm: Paths
    dtm: Paths
    ndsm: Paths
    points: Paths
    cube: Paths

    @property
    def located(self) -> dict[str, list[str]]:
        return {kind: getattr(self, kind) for kind in KINDS if getattr(self, kind)}

    def relocated(self, base: Path, others: dict[str, list[str]] | None = None) -> Self:
        """With its paths, or else ``others``, taken from the folder ``base``."""
        update = {
            kind: [located(path, base) for path in paths]
            for kind, paths in (others or self.located).items()
        }
        return self.model_copy(update=update)


class RasterOptions(Locations):
    """What a command's raster options, or a survey, state."""

    assume_crs: str | None = None
    shift: Annotated[tuple[float, float], BeforeValidator(_split)] = (0, 0)
    bands: Annotated[tuple[Band, Band, Band] | None, BeforeValidator(_split)] = None
    white_level: float | None = Field(None, gt=0)
    height_units: str | None = None

    @model_validator(mode="after")
    def _one_source_of_heights(self) -> Self:
        if sum(map(bool, (self.dsm, self.ndsm, self.points))) > 1:
            raise ValueError("give just one of --dsm, --ndsm and --points")
        if self.dtm and not self.dsm:
            raise ValueError("--dtm needs --dsm")
        if self.image and self.cube:
            raise ValueError("give --image or --cube, not both")
        return self

    @property
    def sources(self) -> list[str]:
        given = {IMAGE: self.image, CUBE: self.cube, HEIGHTS: self.dsm or self.ndsm or self.points}
        return [source for source, paths in given.items() if paths]


@dataclass(frozen=True)
class Heights:
    surface: Mosaic
    terrain: Mosaic | None
    above_ground: bool
    """The surface is an nDSM."""
    units: str | None
    clouds: tuple[str, ...] = ()
    """The point files that the mosaics were gridded from."""


@dataclass(frozen=True)
class Rasters:
    image: Mosaic | None
    heights: Heights | None
    shift: tuple[float, float] = (0, 0)
    cube: Cube | None = None

    @property
    def picture(self) -> Mosaic | None:
        return self.cube.mosaic if self.cube else self.image

    @property
    def main(self) -> Mosaic:
        """The imagery if there is any: a building that it does not show is not judged."""
        return self.mosaics[0]

    @property
    def names(self) -> list[str]:
        """What to call each raster of ``main``. Gridded tiles are named after their points."""
        if self.picture or not (self.heights and self.heights.clouds):
            return self.main.names
        return [Path(os.path.commonpath(self.heights.clouds)).name] * len(self.main.rasters)

    @property
    def mosaics(self) -> list[Mosaic]:
        heights = (self.heights.surface, self.heights.terrain) if self.heights else ()
        return [mosaic for mosaic in (self.picture, *heights) if mosaic]

    @property
    def files(self) -> list[str]:
        clouds = self.heights.clouds if self.heights else ()
        return [*(f for m in self.mosaics for f in (*m.files, *m.unreadable)), *clouds]


def open_rasters(
    options: RasterOptions, cache: Path | None = None, forgiving: bool = False
) -> Rasters:
    """Read the headers. Point clouds are gridded into ``cache``, or else a temporary folder."""
    opened = partial(open_mosaic, assume_crs=options.assume_crs, forgiving=forgiving)
    image = heights = None
    if options.image:
        image = opened(options.image, bands=options.bands, white_level=options.white_level)
    if options.points:
        heights = _gridded(options, cache)
    elif options.dsm or options.ndsm:
        opened = partial(opened, bands=(1,), suffixes=HEIGHT_SUFFIXES)
        surface, terrain = opened(options.dsm or options.ndsm), options.dtm and opened(options.dtm)
        heights = Heights(surface, terrain or None, bool(options.ndsm), options.height_units)
    cube = options.cube and open_cube(
        options.cube, options.assume_crs, options.white_level, forgiving
    )
    return Rasters(image, heights, options.shift, cube or None)


def _gridded(options: RasterOptions, cache: Path | None) -> Heights:
    # Imported here, so that jobs without points do not wait for laspy.
    from roofsight_geo.point_clouds import grid_points

    clouds = find_rasters(options.points, POINT_SUFFIXES)
    with ExitStack() as cleanup:
        cache = cache or Path(cleanup.enter_context(TemporaryDirectory(prefix="roofsight-")))
        folder = grid_points(clouds, options.assume_crs, options.height_units, cache)
        terrain = open_mosaic(folder / "dtm", bands=(1,)) if (folder / "dtm").exists() else None
        heights = Heights(
            open_mosaic(folder / "dsm", bands=(1,)), terrain, False, "m", tuple(clouds)
        )
        weakref.finalize(heights, cleanup.pop_all().close)
    return heights
