"""Rasters, footprints, chips and the files of an inventory."""

import roofsight_core  # noqa: F401  (telemetry goes off before GDAL and PROJ load)
