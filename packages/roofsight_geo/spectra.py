"""The spectra of a cube's roof pixels, for training and for scoring alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from roofsight_core.documents import Strict
from roofsight_geo.coverage import Coverage, Covered
from roofsight_geo.crs import Floats, offsets_in_metres
from roofsight_geo.footprints import Footprints
from roofsight_geo.rasters import Rasters
from roofsight_geo.reading import Reader
from roofsight_geo.windows import NO_HEIGHT, heights_above_ground

SPECTRA = "spectra"
LOWEST_ROOF_M, GREENEST_NDVI, DARKEST = 2.5, 0.5, 0.025
MASK_NM = (480.0, 550.0, 670.0, 800.0, 1240.0)
_HEIGHT_PIXEL_M, _MOST_HEIGHT_PX, _LEAST_UNMASKED = 0.5, 1024, 0.25


class Bands(Strict):
    """What a spectral model reads of each pixel."""

    wavelengths: list[float] = Field(min_length=1, max_length=4096)
    roof_mask: bool
    height: bool
    """Metres above the ground follow the reflectances."""

    @property
    def width(self) -> int:
        return len(self.wavelengths) + self.height


@dataclass(frozen=True)
class RoofPixels:
    features: NDArray[np.float32]
    """Of the pixels that the mask leaves."""
    seen: float
    raster: int


class SpectraReader(Reader):
    def __init__(self, rasters: Rasters, bands: Bands, forgiving: bool = False) -> None:
        wavelengths = [*bands.wavelengths, *(MASK_NM if bands.roof_mask else ())]
        super().__init__(rasters, (), forgiving, wavelengths)
        self.bands = bands

    def window(self, left: int, top: int, width: int, height: int) -> tuple[Any, Any, Any]:
        """Of the first raster: its roof pixels' features, which those are, and which hold data."""
        pixels = self.colours[0].window(0, 1, (left, top), (width, height))
        raster, is_known = self.rasters.main.rasters[0], ~np.isnan(pixels[..., 0])

        def places() -> tuple[Floats, Floats]:
            points: Any = np.argwhere(is_known)[:, ::-1] + (left + 0.5, top + 0.5)
            lonlat, middle = raster.lonlat(points), raster.lonlat(points.mean(axis=0))
            return middle, offsets_in_metres(lonlat, middle)

        features, is_roof = self._features(pixels[is_known], places)
        roofs = np.zeros_like(is_known)
        roofs[is_known] = is_roof
        return features, roofs, is_known

    def under(self, footprints: Footprints) -> Callable[[int], RoofPixels]:
        """A function that gives a footprint's pixels."""
        footprints, layout = footprints.shifted(self.rasters.shift), self.rasters.main.layout
        coverage = Coverage(self.rasters.main, footprints)

        def read(covered: Covered) -> tuple[float, Covered, Any, Floats]:
            low, high = covered.pixels.min(axis=0), covered.pixels.max(axis=0) + 1
            window = self.colours[0].window(covered.raster, 1, low.tolist(), (high - low).tolist())
            own = window[*(covered.pixels - low).T[::-1]]
            is_known = ~np.isnan(own[:, 0])
            return float(is_known.mean()), covered, own[is_known], covered.metres[is_known]

        def pixels_of(row: int) -> RoofPixels:
            parts = sorted(map(read, coverage.of(row)), key=lambda part: -part[0])
            if not parts:
                return RoofPixels(np.zeros((0, self.bands.width), np.float32), 0, -1)
            # Only tiles that adjoin add up. Others may show the same half twice.
            rasters = [part[1].raster for part in parts]
            adjoin = (
                len(set(layout.lattice_of[rasters])) == 1 and not layout.overlapped[rasters].any()
            )
            shares, covers, pixels, metres = zip(*parts[: None if adjoin else 1], strict=True)
            places = footprints.centre[row], np.concatenate(metres)
            features, is_roof = self._features(np.concatenate(pixels), lambda: places)
            # Mixed pixels, or the few that the mask has left, are only a glimpse of the roof.
            is_plain = covers[0].is_pure and is_roof.sum() >= _LEAST_UNMASKED * len(is_roof)
            return RoofPixels(features, min(sum(shares), 1 if is_plain else 0.5), rasters[0])

        return pixels_of

    def _features(
        self, pixels: Any, places: Callable[[], tuple[Floats, Floats]]
    ) -> tuple[Any, Any]:
        """A test for which the cube has no band, or the job no heights, masks nothing."""
        bands, is_roof = self.bands, np.ones(len(pixels), bool)
        heights = np.full(len(pixels), np.nan, np.float32)
        if self.rasters.heights and len(pixels) and (bands.roof_mask or bands.height):
            heights = self._heights(*places())
        if bands.roof_mask:
            blue, green, red, infrared, shadow = pixels[:, -len(MASK_NM) :].T
            # Blue tarpaulin and paint have the NDVI of leaves, but no leaf is bluer than green.
            is_green = (infrared - red > GREENEST_NDVI * (infrared + red)) & ~(blue > green)
            is_roof = ~(is_green | (shadow < DARKEST) | (heights < LOWEST_ROOF_M))
        features = pixels[is_roof, : len(bands.wavelengths)]
        if bands.height:
            metres = np.nan_to_num(heights[is_roof].clip(0), nan=NO_HEIGHT)
            features = np.column_stack([features, metres])
        return features, is_roof

    def _heights(self, centre: Floats, metres: Floats) -> NDArray[np.float32]:
        wide = 2 * np.abs(metres).max() + 2 * _HEIGHT_PIXEL_M
        side = min(int(wide / _HEIGHT_PIXEL_M), _MOST_HEIGHT_PX)
        axes = np.diag([wide, -wide])[None]
        square = Footprints(centre[None], axes, np.array([None]), np.zeros(1, bool))
        above = heights_above_ground(self, square, side, wide / side)
        columns, rows = ((metres / (wide, -wide) + 0.5) * side).astype(int).T
        return np.asarray(above[rows, columns])
