"""Scores, intervals, calibration and splits."""
