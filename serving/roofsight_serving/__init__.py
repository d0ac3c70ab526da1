"""Bundles, and batch scoring with them."""

import roofsight_core  # noqa: F401  (telemetry goes off before ONNX Runtime loads)
