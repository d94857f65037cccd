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
_FLYING = 1.03  # an answer this far from both its nearest and its farthest neighbour is in mid-air
_BEYOND = 1.01  # how far past the measurements around it an answer may lie
_STRAY = 0.1  # an answer that is out of bounds by more than this share is dropped, not pulled in
_THIN = 1.08  # how much more leeway a measurement has when most of its neighbours are farther: it may be noise
_OVERRULED_CONFIDENCE = 0.5


class Masked(NamedTuple):
    depth_m: Tensor  # NaN where unknown
    confidence: Tensor | None  # 0 where unknown
    overruled: Tensor  # the number of pixels where a measurement stands


def _on_surface(depth_m: Tensor, nearest_m: Tensor, farthest_m: Tensor, ratio: float) -> Tensor:
    """On the nearest or the farthest surface around, unlike a flying pixel."""
    return torch.minimum(depth_m / nearest_m, farthest_m / depth_m).le_(ratio)


def _bounds(measured: Registered, median_m: Tensor, nearest_m: Tensor, farthest_m: Tensor) -> tuple[Tensor, Tensor]:
    """On the grid, the nearest and the farthest answer that the measurements around allow."""
    # A thin thing shows only in mixed pixels, so it may be nearer than any of them. A broad one shows as it is.
    thin = kernels.box_min(median_m, 5).gt_(nearest_m * (1 + _STRAY))
    low_m = torch.maximum(nearest_m - thin.mul_((farthest_m - nearest_m).relu_()), nearest_m / 3).div_(_BEYOND)
    high_m = farthest_m * _BEYOND
    return low_m, high_m if measured.ceiling_m is None else high_m.clamp_(max=measured.ceiling_m)


def _lost(kept_m: Tensor, measured: Registered, median_m: Tensor, nearest_m: Tensor, farthest_m: Tensor) -> Tensor:
    """On the grid, each measurement that has only farther answers or none near it, and 0 elsewhere."""
    hit_m = measured.nearest_m
    reach = max(2, round(0.75 * kept_m.shape[3] / hit_m.shape[3]))
    answer_m = kernels.nearest(kernels.box_min(kept_m, 2 * reach + 1), hit_m.shape[2:])
    surface_m = median_m.clamp(hit_m, hit_m * _THIN)
    return answer_m.gt_(surface_m.mul_(_APART)).mul_(_on_surface(hit_m, nearest_m, farthest_m, _APART)).mul_(hit_m)


def mask(prediction: Prediction, measured: Registered, least_confidence: float, with_confidence: bool) -> Masked:
    """Drop what is unmeasured, unsure or stray, then put back every measured surface that this lost."""
    depth_m, confidence = prediction.depth.nan_to_num(0, 0, 0), prediction.confidence
    grounded = _on_surface(depth_m, kernels.box_min(depth_m, 3), kernels.box_max(depth_m, 3), _FLYING)
    confidence = grounded if confidence is None else grounded.mul_(confidence)
    filled_m = or_far(measured.depth_m)
    nearest_m = kernels.box_min(torch.minimum(filled_m, measured.nearest_m), 3)
    around = kernels.median3(filled_m), nearest_m, kernels.box_max(measured.depth_m, 3)
    size = depth_m.shape[2:]
    bounded_m = depth_m.clamp(*(kernels.nearest(bound_m, size) for bound_m in _bounds(measured, *around)))
    kept = depth_m.sub_(bounded_m).abs_().lt_(bounded_m * _STRAY)
    kept *= kernels.linear(measured.support, size).gt_(_SUPPORT).mul_(confidence.clone().ge_(least_confidence))
    depth_m = bounded_m.mul_(kept)

    standing_m = kernels.nearest(_lost(or_far(depth_m), measured, *around), size)
    stands = standing_m.sign()
    depth_m = depth_m.lerp_(standing_m, stands)
    if with_confidence:
        confidence = confidence.nan_to_num().mul_(kept).lerp_(stands * _OVERRULED_CONFIDENCE, stands)
    # Zero over zero is what makes the unknown pixels NaN.
    return Masked(depth_m.div_(depth_m.sign()), confidence if with_confidence else None, stands.sum())
