"""Train or fine-tune a model from a recipe, or on a bag."""

from __future__ import annotations

import argparse
import json
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", metavar="RECIPE", help="a YAML file, a shipped recipe such as fast, or a bag")
    # Before Python 3.12, nargs="*" would refuse overrides that come after --out.
    overrides = parser.add_argument(
        "overrides", nargs="+", default=[], metavar="KEY=VALUE", help="optional; such as stages.0.steps=500"
    )
    overrides.required = False
    parser.add_argument("--out", type=Path, help="the run's folder, where it also resumes (default: runs/RECIPE)")


def run(arguments: argparse.Namespace) -> None:
    from depth_sr_ros.training.recipe import RECIPES, read_recipe

    given = Path(arguments.recipe)
    is_recipe = given.suffix.lower() in (".yaml", ".yml") or (RECIPES / f"{arguments.recipe}.yaml").exists()
    if given.exists() and not is_recipe:
        recipe = read_recipe("bag", [f"data.path={json.dumps(str(given), ensure_ascii=False)}", *arguments.overrides])
    else:
        recipe = read_recipe(arguments.recipe, arguments.overrides)

    from depth_sr_ros.training.bag_tuning import tune
    from depth_sr_ros.training.loop import train

    print((tune if recipe.data.get("kind") == "bag" else train)(recipe, arguments.out or Path("runs") / given.stem))
