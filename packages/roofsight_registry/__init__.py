"""Runs, versions and their aliases: the only room with MLflow."""

import roofsight_core  # noqa: F401  (telemetry goes off before MLflow loads)
