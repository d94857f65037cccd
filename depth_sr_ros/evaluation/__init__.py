"""Scores, reports, benchmarks, diagnosis and calibration."""
