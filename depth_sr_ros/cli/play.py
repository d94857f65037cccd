"""Publish a bag's camera topics, where `ros2 bag` is not installed."""

from __future__ import annotations

import argparse
import math

from depth_sr_ros.errors import InputError


def positive_number(text: str) -> float:
    """An argparse type."""
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recording", metavar="BAG", help="A bag, or a folder of images")
    parser.add_argument("--rate", type=positive_number, default=1.0, help="Speed; 1 is as recorded")
    parser.add_argument("--loop", action="store_true", help="Start again at the end, until Ctrl-C")
    parser.add_argument("--clock", action="store_true", help="Publish /clock, for nodes with use_sim_time")
    parser.add_argument(
        "--topics", nargs="+", metavar="TOPIC", help="Only these; by default every image, CameraInfo and TF topic"
    )


def run(arguments: argparse.Namespace) -> None:
    from depth_sr_ros.data.recordings import open_recording

    recording = open_recording(arguments.recording)
    spelt = {topic.lstrip("/"): topic for topic in recording.topics}
    for topic in arguments.topics or ():
        if topic.lstrip("/") not in spelt:
            raise InputError(f"{recording.name} has no topic {topic}; choose among {', '.join(recording.topics)}")
    topics = {spelt[topic.lstrip("/")] for topic in arguments.topics or recording.topics}

    from depth_sr_ros.ros.player import play

    count = play(recording, sorted(topics), rate=arguments.rate, loop=arguments.loop, clock=arguments.clock)
    print(f"Played {count} messages of {recording.name}")
