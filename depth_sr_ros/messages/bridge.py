"""Colour through cv_bridge, which is imported only if color.decoder asks for it."""

from __future__ import annotations

import subprocess
import sys
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from depth_sr_ros.errors import InputError, SettingsError

# A build for NumPy 1 imports under NumPy 2 and then crashes the process, so another process tries it first.
_TRIAL = """
import numpy
from cv_bridge.boost.cv_bridge_boost import cvtColor2
cvtColor2(numpy.zeros((2, 2, 3), "u1"), "bgr8", "rgb8")
"""


@lru_cache(maxsize=1)
def load_cv_bridge() -> Any:
    """A CvBridge that works, or one line on how to get one."""
    if find_spec("cv_bridge") is None:
        raise SettingsError(
            f"color.decoder is cv_bridge, which {sys.executable} cannot import; install it with "
            "`sudo apt install ros-$ROS_DISTRO-cv-bridge`, or set color.decoder: builtin"
        )
    if subprocess.run([sys.executable, "-c", _TRIAL], capture_output=True).returncode:
        raise SettingsError(
            f"cv_bridge crashes with NumPy {np.__version__} in {sys.executable}; install the NumPy that it was "
            "built for (`pip install 'numpy<2'` on Humble and Jazzy), or set color.decoder: builtin"
        )
    return import_module("cv_bridge").CvBridge()


def to_rgb(message: Any) -> np.ndarray:
    """uint8 RGB of an Image."""
    bridge = load_cv_bridge()
    try:
        return np.ascontiguousarray(bridge.imgmsg_to_cv2(message, "rgb8"))
    except Exception as error:  # it raises its own errors, OpenCV's and NumPy's
        reason = " ".join(str(error).split())
        raise InputError(f"cv_bridge cannot read the {message.encoding!r:.40} image ({reason}); check it") from None
