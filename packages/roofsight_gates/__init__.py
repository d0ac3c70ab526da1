"""Great Expectations suites on rasters, footprints, labels and inventories."""

import roofsight_core  # noqa: F401  (telemetry goes off before Great Expectations loads)
