"""Which of a model's answers a robot may act on, and where the measurement stands instead."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from depth_sr_ros import kernels
from depth_sr_ros.geometry.registration import FAR_M, Registered
from depth_sr_ros.models.base import Prediction

_SUPPORT = 0.55  # over a half, so that a hole one pixel wide survives being resampled
_APART = 1.02  # depths in a larger ratio are not on one surface
_STRAY = 0.05  # how far an answer may lie from measurements that agree
_THIN = 1.08  # how much more leeway a measurement has when most of its neighbours are farther: it may be noise
_OVERRULED_CONFIDENCE = 0.5


class Masked(NamedTuple):
    depth_m: Tensor  # NaN where unknown
    confidence: Tensor | None  # 0 where unknown
    overruled: Tensor  # the number of pixels where a measurement stands


def _between(depth_m: Tensor, nearest_m: Tensor, farthest_m: Tensor) -> Tensor:
    """Flying pixels: on neither the nearest nor the farthest surface around them."""
    return torch.minimum(depth_m / nearest_m, farthest_m / depth_m) > _APART


def _plausible(depth_m: Tensor, measured: Registered, nearest_m: Tensor, farthest_m: Tensor) -> Tensor:
    """Inside the ToF's coverage, and near the measurements around."""
    size = depth_m.shape[2:]
    # A thin thing shows only in mixed pixels, so at an edge the truth may lie outside the measured span.
    span_m = (farthest_m - nearest_m).relu_()
    low_m = torch.maximum(nearest_m * (1 - _STRAY) - span_m, nearest_m / 3)
    high_m = torch.add(span_m, farthest_m, alpha=1 + _STRAY)
    if measured.ceiling_m is not None:
        high_m = torch.minimum(high_m, measured.ceiling_m)
    plausible = kernels.linear(measured.support, size) > _SUPPORT
    plausible &= depth_m > kernels.nearest(low_m, size)
    plausible &= depth_m < kernels.nearest(high_m, size)
    return plausible


def _lost(kept_m: Tensor, measured: Registered, filled_m: Tensor, nearest_m: Tensor, farthest_m: Tensor) -> Tensor:
    """On the grid, each measurement that has only farther answers or none near it, and 0 elsewhere."""
    hit_m = measured.nearest_m
    reach = max(2, round(0.75 * kept_m.shape[3] / hit_m.shape[3]))
    answer_m = kernels.nearest(kernels.box_min(kept_m, 2 * reach + 1), hit_m.shape[2:])
    surface_m = torch.clamp(kernels.median3(filled_m), hit_m, hit_m * _THIN)
    lost = answer_m > surface_m.mul_(_APART)
    return hit_m * lost.logical_and_(_between(hit_m, nearest_m, farthest_m).logical_not_())


def mask(prediction: Prediction, measured: Registered, least_confidence: float, with_confidence: bool) -> Masked:
    """Drop what is unmeasured, unsure or stray, then put back every measured surface that this lost."""
    depth_m, confidence = prediction
    if confidence is None:
        confidence = 1 - _between(depth_m, kernels.box_min(depth_m, 3), kernels.box_max(depth_m, 3)).float()
    filled_m = measured.depth_m.masked_fill(measured.depth_m == 0, FAR_M)
    around = kernels.box_min(torch.minimum(filled_m, measured.nearest_m), 3), kernels.box_max(measured.depth_m, 3)
    kept = _plausible(depth_m, measured, *around).logical_and_(confidence >= least_confidence)
    depth_m = torch.where(kept, depth_m, FAR_M)

    standing_m = kernels.nearest(_lost(depth_m, measured, filled_m, *around), depth_m.shape[2:])
    stands = standing_m > 0
    depth_m = torch.where(stands, standing_m, depth_m).masked_fill_(~(kept | stands), torch.nan)
    confidence = (confidence * kept).masked_fill_(stands, _OVERRULED_CONFIDENCE) if with_confidence else None
    return Masked(depth_m, confidence, stands.count_nonzero())
