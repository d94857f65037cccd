"""Wiring to ROS 2. No other package imports ROS."""
