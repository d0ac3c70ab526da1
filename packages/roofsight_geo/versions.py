"""Tell whether rasters have changed, without reading them through."""

import os
import time
from typing import Any

from roofsight_core.errors import InputError
from roofsight_core.threads import WAITING_THREADS, ahead
from roofsight_geo.rasters import Rasters
from roofsight_geo.sources import is_url, without_secrets

_SCHEMES = {"/vsicurl/": "", "/vsis3/": "s3://"}


class Unversioned(InputError):
    """Nothing that is installed can ask this kind of storage."""


def file_version(file: str) -> list[Any]:
    """What changes whenever a file does: its size and times, or its server's word for it."""
    if not is_url(file):
        status = os.stat(file)
        return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    import fsspec  # Only here, so that local jobs do not wait for it.

    for prefix, scheme in _SCHEMES.items():
        file = scheme + file.removeprefix(prefix) if file.startswith(prefix) else file
    endpoint = os.environ.get("AWS_S3_ENDPOINT", "")  # GDAL's name for it.
    options: dict[str, Any] = {}
    if file.startswith("s3://"):
        options["anon"] = os.environ.get("AWS_NO_SIGN_REQUEST", "").upper() in ("YES", "TRUE")
        secure = os.environ.get("AWS_HTTPS", "YES").upper() in ("YES", "TRUE")
        if endpoint:
            options["endpoint_url"] = f"http{'s' * secure}://{endpoint.split('://')[-1]}"
    try:
        filesystem, path = fsspec.core.url_to_fs(file, **options)
    except (ImportError, ValueError) as error:
        raise Unversioned(f"Cannot learn the version of {without_secrets(file)}: {error}") from None
    for pause in (0.2, 1.0, None):
        try:
            filesystem.invalidate_cache()
            facts = filesystem.info(path)
            break
        except Exception as error:  # Each storage's client has errors of its own.
            if pause is None:
                cause = without_secrets(f"{file}: {error.__cause__ or error}")
                raise InputError(f"Cannot reach {cause}. Run the command again.") from None
            time.sleep(pause)
    return [str(facts.get(key)) for key in ("size", "ETag", "Last-Modified", "Digest")]


def raster_versions(rasters: Rasters) -> list[Any] | None:
    """Plain data that differs after any change to them. None where a server does not tell."""
    clouds = rasters.heights.clouds if rasters.heights else ()
    # What is gridded from points follows from them, and lies in a folder of our own.
    mosaics = rasters.mosaics[: bool(rasters.picture)] if clouds else rasters.mosaics
    # QGIS adds statistics to an .aux.xml on opening a raster, so only its meaning counts.
    files = [
        file
        for mosaic in mosaics
        for file in (*(f for r in mosaic.rasters for f in r.sources), *mosaic.unreadable)
        if not file.endswith(".aux.xml")
    ]
    try:
        threads = WAITING_THREADS if any(map(is_url, files)) else 1
        versions = list(ahead(file_version, [*files, *clouds], threads))
    except Unversioned:
        return None
    if any(version[1:] == ["None"] * 3 for version in versions):
        return None
    headers = [
        [(r.meaning, r.path, r.crs, r.transform[:6]) for r in mosaic.rasters] for mosaic in mosaics
    ]
    return [headers, versions, clouds, [str(m.rasters[0].crs) for m in rasters.mosaics]]
