"""The executable depth_sr_node: start-up, signals and exit status. The node itself is in sr_node.py."""

from __future__ import annotations

import logging
import os
import shlex
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

from depth_sr_ros.errors import DepthSrError


def main(args: Sequence[str] | None = None) -> int:
    """0 after Ctrl-C; 1, with one line that says why, if the node cannot start or go on."""
    _on_signal(lambda *_: os._exit(0))  # an interrupted import of torch ends in a traceback or an abort
    try:
        import rclpy
        from rclpy.signals import SignalHandlerOptions

        from depth_sr_ros.ros.sr_node import DepthSrNode
    except ImportError as error:
        return _fail(_import_advice(error))
    logging.getLogger("depth_sr_ros").setLevel(logging.INFO)
    try:
        rclpy.init(args=args and list(args), signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        return _fail(f"{error}; check --ros-args and the parameter file")
    try:
        node = DepthSrNode()
    except (DepthSrError, OSError) as error:
        rclpy.try_shutdown()
        return _fail(str(error))

    stop = threading.Event()
    _on_signal(lambda *_: stop.is_set() or stop.set())  # a second signal, as `ros2 launch` sends, changes nothing
    try:
        node.spin_until(stop)
    finally:
        _on_signal(signal.SIG_IGN)
        idle = node.close()
        rclpy.try_shutdown()
    status = _fail(f"{node.failure}; restart the node") if node.failure else 0
    if not idle:
        os._exit(status)  # Python's own exit would abort under a thread that is inside torch
    return status


def _on_signal(handler: Callable[..., Any] | signal.Handlers) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)


def _import_advice(error: ImportError) -> str:
    cause = f"{sys.executable} cannot import {error.name or 'a module'} ({error})"
    package = (error.name or "").partition(".")[0]
    if package == "rclpy" or package.endswith(("_msgs", "_interfaces")):
        return f"{cause}; source ROS 2's setup.bash, or start the node with scripts/run"
    return (
        f"{cause}; install it with `{shlex.quote(sys.executable)} -m pip install`, or, if it is in a venv, "
        "activate that and rebuild with `python -m colcon build`"
    )


def _fail(reason: str) -> int:
    print("depth_sr_node:", *reason.split(), file=sys.stderr, flush=True)
    return 1


if __name__ == "__main__":
    raise SystemExit(main())
