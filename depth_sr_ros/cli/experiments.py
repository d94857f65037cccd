"""Repeat the FMPN paper's experiments on Middlebury 2005 and ToFMark."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from depth_sr_ros.cli.destinations import check_destination
from depth_sr_ros.cli.numbers import within
from depth_sr_ros.files import replacing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data_sets", type=Path, metavar="FOLDER", help="holds middlebury2005/ and tofmark*/")
    parser.add_argument("--model", default="fmpn", help="an FMPN checkpoint (default: the shipped one)")
    parser.add_argument("--scales", type=int, nargs="+", choices=(2, 4, 8, 16), default=(2, 4, 8, 16))
    parser.add_argument(
        "--crop",
        type=within(int, 32),
        default=0,
        help="of Middlebury, score only this many central pixels a side; a flat crop inflates PSNR",
    )
    parser.add_argument("--device", default="auto", help="auto, cpu or cuda")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every scene's figures")


def run(arguments: argparse.Namespace) -> None:
    import torch

    from depth_sr_ros.evaluation.benchmarks.experiments import read_cases, run_experiments, table
    from depth_sr_ros.models.catalogue import load_model
    from depth_sr_ros.runtime.devices import choose_device, has_bfloat16

    if arguments.json:
        check_destination(arguments.json)
    cases = read_cases(arguments.data_sets, arguments.scales, arguments.crop)
    model, device = load_model(arguments.model), choose_device(arguments.device)
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    results = run_experiments(model, cases, model.allows_bfloat16 and device.type == "cpu" and has_bfloat16())
    print(table(results))
    if arguments.json:
        report = {"version": 1, "model": arguments.model, "crop": arguments.crop, "conditions": results}
        with replacing(arguments.json) as partial:
            partial.write_text(json.dumps(report, indent=1), encoding="utf-8")
