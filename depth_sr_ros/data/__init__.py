"""Recordings, data sets, generated scenes and sensor simulation."""
