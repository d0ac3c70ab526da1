"""Classify a chip of each building, with one head for each target."""
