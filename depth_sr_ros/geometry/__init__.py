"""Cameras, rigs, calibration files, registration and clouds."""
