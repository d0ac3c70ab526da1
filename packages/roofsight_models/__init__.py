"""Learning: the only room with torch."""

import roofsight_core  # noqa: F401  (telemetry goes off before the model hub loads)
