"""Score settings of FMPN's PDE on the validation scenes of the recipe `fmpn`, as fractions of bicubic's errors."""

from __future__ import annotations

import argparse
from dataclasses import replace
from itertools import product
from typing import Any

import torch
from torch import Tensor

from depth_sr_ros.models.base import Prediction
from depth_sr_ros.models.catalogue import load_model
from depth_sr_ros.models.fmpn.network import Fmpn
from depth_sr_ros.models.scaling import Scaled
from depth_sr_ros.training.recipe import read_recipe
from depth_sr_ros.training.validation import HeldOut

GRID = {"steps": (10, 30), "kappa": (0.3, 1, 3, 8), "alpha": (0.1, 0.5, 1.4), "beta": (0, 0.1)}


def search(model: Fmpn) -> None:
    sets = [HeldOut(each, name, torch.device("cpu")) for name, each in read_recipe("fmpn").validation.sets.items()]
    chains: dict[Tensor, Tensor] = {}  # by the batch's guide, which is the same tensor each time

    def refine(prepared: tuple[Tensor, ...], guide: Tensor) -> Prediction:
        if guide not in chains:
            chains[guide] = model.chains(Scaled(*prepared))
        return Prediction(model.fuse(chains[guide], Scaled(*prepared)))

    candidates = {"the chains' mean": replace(model.pde, steps=0), "the model's own": model.pde}
    for values in product(*GRID.values()):
        changes: dict[str, Any] = dict(zip(GRID, values, strict=True))
        candidates[str(changes)] = replace(model.pde, **changes)
    scores = {}
    for name, pde in candidates.items():
        model.pde = pde
        errors = [error for each in sets for error in each.score(model, refine, False)[0].values()]
        scores[name] = sum(errors) / len(errors)
    for name, score in sorted(scores.items(), key=lambda item: item[1]):
        print(f"{score:.4f}  {name}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="fmpn", help="an FMPN checkpoint (default: the shipped one)")
    network = load_model(parser.parse_args().model).eval()
    if not isinstance(network, Fmpn):
        parser.error("this is not an FMPN model")
    search(network)
