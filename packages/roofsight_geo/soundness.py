"""What a raster's header shows to be wrong with it, before any pixel is read."""

import os
from typing import Any

import numpy as np
from rasterio.errors import RasterioError
from rasterio.windows import Window

from roofsight_core.limits import GB, require_within

_MOST_SIDE_PX, _MOST_BLOCK_SIDE_PX, _MOST_BANDS = 50_000_000, 1_000_000, 4096
_END_MARKS = {"JPEG": b"\xff\xd9", "JP2OpenJPEG": b"\xff\xd9", "PNG": b"IEND"}
_TILE_IT = "Save it as a tiled GeoTIFF, or as several."


def require_readable_size(dataset: Any, name: str) -> None:
    rows, columns = dataset.block_shapes[0]
    block_bytes = rows * columns * dataset.count * _pixel_bytes(dataset)
    require_within(name, max(dataset.shape), _MOST_SIDE_PX, "pixels a side", "Check the file.")
    require_within(name, dataset.count, _MOST_BANDS, "bands", "Save it with those that matter.")
    require_within(name, columns, _MOST_BLOCK_SIDE_PX, "pixels in each strip's row", _TILE_IT)
    require_within(name, block_bytes, 2 * GB, "bytes in each block", _TILE_IT)


def is_cut_short(dataset: Any, path: str) -> bool:
    """Whether a local file ends before its pixels do, as a copy that was broken off does."""
    if not os.path.isfile(path):
        return False
    size = os.path.getsize(path)
    if dataset.driver == "GTiff":
        (rows, columns), (height, width) = dataset.block_shapes[0], dataset.shape
        last = f"{(width - 1) // columns}_{(height - 1) // rows}"
        items = (f"BLOCK_{fact}_{last}" for fact in ("OFFSET", "SIZE"))
        end = sum(int(dataset.get_tag_item(i, "TIFF", dataset.count) or 0) for i in items)
        return end > size
    if dataset.driver in ("ENVI", "EHdr"):  # GDAL reads what is missing of these as zeros.
        header = dataset.tags(ns="ENVI")
        whole = dataset.count * dataset.width * dataset.height * _pixel_bytes(dataset)
        return bool(header.get("file_compression", "0") == "0" and size < whole)
    if mark := _END_MARKS.get(dataset.driver):
        with open(path, "rb") as stream:
            stream.seek(max(size - 64, 0))
            return mark not in stream.read() and not _has_its_last_pixel(dataset)
    return False


def _has_its_last_pixel(dataset: Any) -> bool:
    try:
        dataset.read(1, window=Window(dataset.width - 1, dataset.height - 1, 1, 1))
    except RasterioError:
        return False
    return True


def _pixel_bytes(dataset: Any) -> int:
    return int(np.dtype(dataset.dtypes[0].replace("complex_int16", "int32")).itemsize)
