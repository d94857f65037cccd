"""Write a model as an ONNX file, which the node runs through ONNX Runtime."""

from __future__ import annotations

import argparse
from pathlib import Path

from depth_sr_ros.cli.destinations import check_destination
from depth_sr_ros.cli.numbers import image_size
from depth_sr_ros.errors import SettingsError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="fast", help="A network's name or a checkpoint (default fast)")
    parser.add_argument("--out", required=True, type=Path, metavar="ONNX", help="The file to write")
    parser.add_argument("--depth-size", type=image_size, metavar="WxH", help="Fix the size of the registered depth")
    parser.add_argument("--size", type=image_size, metavar="WxH", help="Fix the output size; by default any size runs")


def run(arguments: argparse.Namespace) -> None:
    if (arguments.size is None) != (arguments.depth_size is None):
        raise SettingsError("--size and --depth-size go together; give both, or neither for a file that takes any size")
    check_destination(arguments.out, (".onnx",))

    from depth_sr_ros.models.catalogue import load_model
    from depth_sr_ros.runtime.export import export_onnx

    sizes = arguments.size and (arguments.depth_size[::-1], arguments.size[::-1])
    export_onnx(load_model(arguments.model), arguments.out, sizes)
    print(f"Wrote {arguments.out}; its result matches torch's on the built-in frame")
