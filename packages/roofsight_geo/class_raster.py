"""Write classes as a cloud-optimised GeoTIFF with colours and names."""

from collections.abc import Iterable, Sequence
from itertools import chain, cycle, islice
from pathlib import Path
from typing import Any

import rasterio
import rasterio.shutil
from numpy.typing import NDArray
from rasterio.errors import RasterioError
from rasterio.windows import Window

from roofsight_core.errors import InputError
from roofsight_core.files import StrPath, check_output_file, publish, scratch_beside
from roofsight_geo.themes import CLASS_COLOURS

NO_DATA = 255
SUFFIXES = (".tif", ".tiff")
_BACKGROUND = "#DCE4EA"


def check_raster_output(out: Path, overwrite: bool, inputs: Iterable[StrPath]) -> None:
    if out.suffix.lower() not in SUFFIXES:
        raise InputError(f"The class raster is a GeoTIFF. End its name in .tif, not {out.name}.")
    check_output_file(out, overwrite, inputs)


def write_class_raster(
    out: Path,
    place: dict[str, Any],
    names: Sequence[str],
    blocks: Iterable[tuple[int, int, NDArray[Any]]],
    bands: Sequence[str] = ("class",),
) -> Path:
    """``place`` holds crs, transform, width and height; a block is its left, top and bytes.

    ``names`` are those of the values 0, 1 and so on. Whatever no block covers is nodata.
    """
    palette = islice(chain([_BACKGROUND], cycle(CLASS_COLOURS)), len(names))
    colours = {value: (*bytes.fromhex(colour[1:]), 255) for value, colour in enumerate(palette)}
    layout = {"compress": "deflate", "sparse_ok": True, "bigtiff": "if_safer"}
    kind = {"count": len(bands), "dtype": "uint8", "nodata": NO_DATA, "photometric": "palette"}
    with scratch_beside(out) as draft, rasterio.Env(GDAL_CACHEMAX=128 << 20):
        plain = draft.with_name("plain")
        try:
            with rasterio.open(plain, "w", "GTiff", tiled=True, **place, **kind, **layout) as file:
                file.write_colormap(1, colours)
                file.descriptions = tuple(bands)
                file.update_tags(1, **{f"CLASS_{value}": name for value, name in enumerate(names)})
                for left, top, block in blocks:
                    file.write(block, window=Window(left, top, *block.shape[:0:-1]))
            rasterio.shutil.copy(plain, draft, driver="COG", resampling="nearest", **layout)
        except RasterioError as error:
            raise InputError(f"Cannot write {out}: {error}. Choose another place.") from error
        return publish(draft, out)
