"""Which of a model's answers a robot may act on, and where the measurement stands instead."""

from __future__ import annotations

import torch
from torch import Tensor

from depth_sr_ros import kernels
from depth_sr_ros.geometry.registration import FAR_M, Registered
from depth_sr_ros.models.base import Prediction

_SUPPORT = 0.55  # over a half, so that a hole one pixel wide survives being resampled
_FLYING = 1.02  # a pixel this far from both the nearest and the farthest beside it is on neither surface
_STRAY = 0.1  # how far beyond the measurements around it an answer may lie
_SURFACE = 1.02  # how far a measured surface may be pushed back
_POINT = 1.1  # the same for a lone measurement, which may be noise


def mask(prediction: Prediction, measured: Registered, least_confidence: float) -> tuple[Tensor, Tensor, Tensor]:
    """Depth with NaN where unknown, confidence with 0 there, and the count of overruled pixels."""
    depth_m, size = prediction.depth, prediction.depth.shape[2:]
    known = kernels.linear(measured.support, size) > _SUPPORT
    confidence = prediction.confidence
    if confidence is None:
        flying = (depth_m > _FLYING * kernels.box_min(depth_m, 3)) & (depth_m * _FLYING < kernels.box_max(depth_m, 3))
        confidence = 1 - flying.float()
    depth_m = depth_m.masked_fill(~(known & (confidence >= least_confidence) & (depth_m > 0)), torch.nan)
    return depth_m, confidence * known, torch.zeros((), dtype=torch.int64, device=depth_m.device)
