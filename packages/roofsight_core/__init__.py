"""Errors, atomic files, progress and privacy: what every other room stands on."""

from roofsight_core.privacy import switch_off_telemetry

# Several libraries read these settings once, as they are imported.
switch_off_telemetry()
