"""What to tell a user whose interpreter lacks a library."""

from __future__ import annotations

import sys

_ROS_PACKAGES = ("rclpy", "rcl_interfaces", "builtin_interfaces")


def explain_missing(error: ImportError) -> str:
    """One line that names the library, the interpreter that lacks it, and the remedy."""
    module = (error.name or str(error)).split(".")[0]
    if module in _ROS_PACKAGES or module.endswith("_msgs"):
        remedy = "source the setup.bash of a ROS 2 that uses this Python, or start the command with scripts/run"
    elif sys.prefix == sys.base_prefix:
        remedy = (
            "it is not a virtual environment's; activate the one that has the package's libraries, "
            "remove build/ and install/, and run `python -m colcon build` (docs/install.md)"
        )
    else:
        remedy = f"run `{sys.executable} -m pip install '.[all]'` in the depth_sr_ros folder"
    return f"{sys.executable} cannot import {module}: {remedy}"
