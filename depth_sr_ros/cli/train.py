"""Train or fine-tune a model from a recipe."""

from __future__ import annotations

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", metavar="RECIPE", help="a YAML file, or a shipped recipe's name such as fast")
    # Before Python 3.12, nargs="*" would refuse overrides that come after --out.
    overrides = parser.add_argument("overrides", nargs="+", default=[], metavar="KEY=VALUE", help="such as seed=1")
    overrides.required = False
    parser.add_argument("--out", type=Path, help="the run's folder, where it also resumes (default: runs/RECIPE)")


def run(arguments: argparse.Namespace) -> None:
    from depth_sr_ros.training.recipe import read_recipe

    recipe = read_recipe(arguments.recipe, arguments.overrides)

    from depth_sr_ros.training.loop import train

    print(train(recipe, arguments.out or Path("runs") / Path(arguments.recipe).stem))
