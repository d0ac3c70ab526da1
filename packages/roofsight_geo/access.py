"""Reach a raster through GDAL, and tell a damaged file from one that is out of reach."""

import os
import re
import time
from collections.abc import Callable, Sequence
from typing import TypeVar
from urllib.parse import urlsplit

import rasterio
from rasterio.errors import RasterioError

from roofsight_core.errors import InputError
from roofsight_core.privacy import GDAL_OFFLINE
from roofsight_geo.sources import is_pixels, is_url, without_secrets

Result = TypeVar("Result")

_ON_DISK = {
    "CPL_VSIL_GZIP_WRITE_PROPERTIES": "NO",  # Or a file appears beside a gzipped input.
    "GDAL_CACHEMAX": 64 << 20,
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",  # Or each of n tiles lists all n.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",  # Or a truncated JPEG reads as grey.
}
_BY_URL = {
    # Or a failed request, and an older file at the same address, are remembered.
    "CPL_VSIL_CURL_NON_CACHED": "/vsicurl/:/vsis3/:/vsigs/:/vsiaz/",
    "GDAL_HTTP_CONNECTTIMEOUT": "30",
    "GDAL_HTTP_LOW_SPEED_LIMIT": "1",
    "GDAL_HTTP_LOW_SPEED_TIME": "60",
    "GDAL_HTTP_MAX_RETRY": "3",
    "GDAL_HTTP_RETRY_DELAY": "0.5",
}
_PAUSES_S = (0.2, 1.0)
_DECODER = re.compile(r"Decode|JPEG|libpng|WebP|Lerc", re.IGNORECASE)
_TRANSFER = re.compile(r"Read error|HTTP (?:error|response)|CURL|Premature end", re.IGNORECASE)


class DamagedRaster(InputError):
    """Its bytes can be had, and make no picture."""


def from_raster(files: Sequence[str], read: Callable[[], Result]) -> Result:
    """Call ``read``, again if a connection fails, and put its failure in the user's terms.

    ``files`` are the raster and all that it is made of.
    """
    is_remote = any(map(is_url, files))
    settings = GDAL_OFFLINE if is_pixels(files[0]) else _remote_settings() if is_remote else {}
    pauses = list(_PAUSES_S) if is_remote else []
    while True:
        try:
            with rasterio.Env(**_ON_DISK, **settings):
                return read()
        except RasterioError as error:
            if pauses:
                time.sleep(pauses.pop(0))
                continue
            causes = _causes(error)
            name, cause = without_secrets(files[0]), without_secrets(causes[-1]).rstrip(".")
            if _is_damage(files, " ".join(causes)):
                raise DamagedRaster(
                    f"Cannot read {name} as a raster: {cause}. "
                    "If the file is damaged or incomplete, copy it again or leave it out."
                ) from error
            raise InputError(
                f"Cannot reach {name}: {cause}. Check the connection, the address and your "
                "right to read it, and run the command again."
            ) from None


def _remote_settings() -> dict[str, str]:
    settings = dict(_BY_URL)
    # GDAL does not know the variable by which everything else finds an S3 server of one's own.
    if endpoint := os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"):
        parts = urlsplit(endpoint)
        settings["AWS_S3_ENDPOINT"], settings["AWS_VIRTUAL_HOSTING"] = parts.netloc, "FALSE"
        settings["AWS_HTTPS"] = "YES" if parts.scheme == "https" else "NO"
    return {name: value for name, value in settings.items() if name not in os.environ}


def _causes(error: BaseException | None) -> list[str]:
    return [] if error is None else [str(error), *_causes(error.__cause__)]


def _is_damage(files: Sequence[str], causes: str) -> bool:
    if any(map(is_url, files)):  # A short read may be a dropped connection, so it is no proof.
        return bool(_DECODER.search(causes)) and not _TRANSFER.search(causes)
    try:
        for file in files:  # A network drive that has gone fails here too.
            with open(file, "rb") as stream:
                stream.seek(max(os.fstat(stream.fileno()).st_size - 1, 0))
                stream.read()
    except OSError:
        return False
    return True
