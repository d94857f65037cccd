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
_BENT = 0.03  # a reading this share off the plane of its neighbours is beside an edge
_BEYOND = 1.01  # how far past the measurements around it an answer may lie
_STRAY = 0.1  # an answer that is out of bounds by more than this share is dropped, not pulled in
_THIN = 1.08  # a reading that most of its neighbours are this much farther than is a thin thing, not noise
_OVERRULED_CONFIDENCE = 0.5


class Masked(NamedTuple):
    depth_m: Tensor  # NaN where unknown
    confidence: Tensor | None  # 0 where unknown
    overruled: Tensor  # the number of pixels where a measurement stands


def _on_surface(depth_m: Tensor, nearest_m: Tensor, farthest_m: Tensor) -> Tensor:
    """On the nearest or the farthest surface around, unlike a flying pixel."""
    return torch.minimum(depth_m / nearest_m, farthest_m / depth_m).le_(_APART)


class _Surroundings:
    """What the measurements around each cell of the grid say."""

    def __init__(self, measured: Registered) -> None:
        self._measured, filled_m = measured, or_far(measured.depth_m)
        self._median_m = kernels.median3(filled_m)
        self._nearest_m = kernels.box_min(torch.minimum(filled_m, measured.nearest_m), 3)
        self._farthest_m = kernels.box_max(measured.depth_m, 3)
        # Where no broad surface is as near as the nearest reading, that reading is of a thin thing mixed with
        # its background. This is the span over which such readings scatter, and 0 elsewhere.
        thin = kernels.box_min(self._median_m, 5).gt_(self._nearest_m * _THIN)
        self.thin_m = thin * self._nearest_m
        self._mixed_m = thin.mul_((self._farthest_m - self._nearest_m).relu_())

    def flat(self) -> Tensor:
        """Where they lie on a plane, which is linear in inverse depth. A distant floor is as steep as a veil."""
        inverse = or_far(self._measured.depth_m).reciprocal_()
        return kernels.box_max(kernels.box_mean(inverse, 3).div_(inverse).sub_(1).abs_(), 3).lt_(_BENT)

    def bounds(self) -> tuple[Tensor, Tensor]:
        """The nearest and the farthest answer that they allow."""
        low_m = torch.maximum(self._nearest_m - self._mixed_m, self._nearest_m / 3).div_(_BEYOND)
        high_m, ceiling_m = self._farthest_m * _BEYOND, self._measured.ceiling_m
        return low_m, high_m if ceiling_m is None else high_m.clamp_(max=ceiling_m)

    def lost(self, answers_m: Tensor) -> Tensor:
        """Each measurement that has only farther answers near it, or none; 0 elsewhere."""
        hit_m = self._measured.nearest_m
        reach = max(2, round(0.75 * answers_m.shape[3] / hit_m.shape[3]))
        answer_m = kernels.nearest(kernels.box_min(answers_m, 2 * reach + 1), hit_m.shape[2:])
        allowed_m = self._median_m.clamp(hit_m, hit_m * _THIN).mul_(_APART)
        real = _on_surface(hit_m, torch.add(self._nearest_m, self._mixed_m, alpha=0.4), self._farthest_m)
        return answer_m.gt_(allowed_m).mul_(real).mul_(hit_m)


def mask(prediction: Prediction, measured: Registered, least_confidence: float, with_confidence: bool) -> Masked:
    """Drop what is unmeasured, unsure or stray, then put back every measured surface that this lost."""
    depth_m, confidence = prediction.depth.nan_to_num(0, 0, 0), prediction.confidence
    grounded = _on_surface(depth_m, kernels.box_min(depth_m, 3), kernels.box_max(depth_m, 3))
    around, size = _Surroundings(measured), depth_m.shape[2:]
    grounded.clamp_(min=kernels.nearest(around.flat(), size))
    confidence = grounded if confidence is None else grounded.mul_(confidence)
    bounded_m = depth_m.clamp(*(kernels.nearest(bound_m, size) for bound_m in around.bounds()))
    plausible = depth_m.sub_(bounded_m).abs_().lt_(bounded_m * _STRAY)
    plausible *= kernels.linear(measured.support, size).gt_(_SUPPORT)
    kept = confidence.clone().ge_(least_confidence).mul_(plausible)

    # A model is seldom sure of a thin thing's depth. There its outline is kept, at the measured depth.
    thin_m = kernels.nearest(around.thin_m, size)
    outline = (thin_m * _THIN).gt_(bounded_m).mul_(plausible.sub_(kept))
    depth_m = bounded_m.mul_(kept).addcmul_(thin_m, outline)

    standing_m = kernels.nearest(around.lost(or_far(depth_m)), size)
    stands = standing_m.sign()
    depth_m = depth_m.lerp_(standing_m, stands)
    stands.clamp_(min=outline)
    if with_confidence:
        confidence = confidence.nan_to_num().mul_(kept).lerp_(stands * _OVERRULED_CONFIDENCE, stands)
    # Zero over zero is what makes the unknown pixels NaN.
    return Masked(depth_m.div_(depth_m.sign()), confidence if with_confidence else None, stands.sum())
