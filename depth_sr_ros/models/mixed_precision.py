"""The tuned path that any network can offer: its own code under autocast."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch import Tensor

from depth_sr_ros.models.base import DepthModel, Prediction, TunedPath


def mixed_precision(model: DepthModel, precision: torch.dtype) -> TunedPath:
    """Convolutions run in `precision`; enlargement and normalisation stay in float32."""

    def forward(ready: DepthModel, depth: Tensor, *others: Any) -> Prediction:
        with torch.autocast(depth.device.type, precision, cache_enabled=False):
            return ready(depth, *others)

    return TunedPath(
        f"torch {str(precision).removeprefix('torch.')}", lambda: partial(forward, model._for_autocast(precision))
    )
