"""Projects: their settings and state, and one module for each DVC stage."""

import roofsight_core  # noqa: F401  (telemetry goes off before DVC loads)
