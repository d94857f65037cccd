"""Which of a model's answers a robot may act on, and where the measurement stands instead.

Conditions are float maps of 0 and 1, because torch does not vectorise its boolean operations on a CPU.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from depth_sr_ros import kernels
from depth_sr_ros.geometry.registration import Registered, or_far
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


def _on_surface(depth_m: Tensor, nearest_m: Tensor, farthest_m: Tensor) -> Tensor:
    """On the nearest or the farthest surface around, unlike a flying pixel."""
    return torch.minimum(depth_m / nearest_m, farthest_m / depth_m).le_(_APART)


def _plausible(depth_m: Tensor, measured: Registered, nearest_m: Tensor, farthest_m: Tensor) -> Tensor:
    """Inside the ToF's coverage, and near the measurements around."""
    size = depth_m.shape[2:]
    # A thin thing shows only in mixed pixels, so at an edge the truth may lie outside the measured span.
    span_m = (farthest_m - nearest_m).relu_()
    low_m = torch.maximum((nearest_m * (1 - _STRAY)).sub_(span_m), nearest_m / 3)
    high_m = span_m.add_(farthest_m, alpha=1 + _STRAY)
    if measured.ceiling_m is not None:
        high_m.clamp_(max=measured.ceiling_m)
    plausible = kernels.linear(measured.support, size).gt_(_SUPPORT)
    return plausible.mul_(kernels.nearest(low_m, size).lt_(depth_m)).mul_(kernels.nearest(high_m, size).gt_(depth_m))


def _lost(kept_m: Tensor, measured: Registered, filled_m: Tensor, nearest_m: Tensor, farthest_m: Tensor) -> Tensor:
    """On the grid, each measurement that has only farther answers or none near it, and 0 elsewhere."""
    hit_m = measured.nearest_m
    reach = max(2, round(0.75 * kept_m.shape[3] / hit_m.shape[3]))
    answer_m = kernels.nearest(kernels.box_min(kept_m, 2 * reach + 1), hit_m.shape[2:])
    surface_m = kernels.median3(filled_m).clamp_(hit_m, hit_m * _THIN)
    return answer_m.gt_(surface_m.mul_(_APART)).mul_(_on_surface(hit_m, nearest_m, farthest_m)).mul_(hit_m)


def mask(prediction: Prediction, measured: Registered, least_confidence: float, with_confidence: bool) -> Masked:
    """Drop what is unmeasured, unsure or stray, then put back every measured surface that this lost."""
    depth_m, confidence = prediction.depth.nan_to_num(0, 0, 0), prediction.confidence
    if confidence is None:
        confidence = _on_surface(depth_m, kernels.box_min(depth_m, 3), kernels.box_max(depth_m, 3))
    filled_m = or_far(measured.depth_m)
    around = kernels.box_min(torch.minimum(filled_m, measured.nearest_m), 3), kernels.box_max(measured.depth_m, 3)
    kept = _plausible(depth_m, measured, *around).mul_(confidence.clone().ge_(least_confidence))
    depth_m *= kept

    standing_m = kernels.nearest(_lost(or_far(depth_m), measured, filled_m, *around), depth_m.shape[2:])
    stands = standing_m.sign()
    depth_m = depth_m.lerp_(standing_m, stands)
    if with_confidence:
        confidence = confidence.nan_to_num().mul_(kept).lerp_(stands * _OVERRULED_CONFIDENCE, stands)
    # Zero over zero is what makes the unknown pixels NaN.
    return Masked(depth_m.div_(depth_m.sign()), confidence if with_confidence else None, stands.sum())
