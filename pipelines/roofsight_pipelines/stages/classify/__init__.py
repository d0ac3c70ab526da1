"""The stages that classify given footprints."""
