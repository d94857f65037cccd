"""Calming still surfaces over time, with no trail behind moving ones."""

from __future__ import annotations

import torch
from torch import Tensor

from depth_sr_ros import kernels

_LONGEST_GAP_NS = 500_000_000
_NEWEST_SHARE = 0.2
_JUMP = 0.03  # a pixel that changes by this share of its depth has moved, whatever its neighbours do


class TemporalFilter:
    """A running mean that lets go wherever the change is more than noise."""

    def __init__(self) -> None:
        self._state: tuple[Tensor, Tensor] | None = None
        self._stamp_ns, self._waiting = 0, False

    def advance(self, stamp_ns: int) -> None:
        """Announce a frame. A stamp that goes back, repeats or leaps, or a frame passed over, starts afresh."""
        if self._waiting or not 0 < stamp_ns - self._stamp_ns <= _LONGEST_GAP_NS:
            self._state = None
        self._stamp_ns, self._waiting = stamp_ns, True

    def __call__(self, depth_m: Tensor) -> Tensor:
        """Filter the announced frame's dense depth, 1 x 1 x H x W."""
        self._waiting = False
        if self._state is None:
            self._state = depth_m, torch.zeros_like(depth_m)
            return depth_m
        calm_m, drift = self._state
        change = ((depth_m - calm_m) / depth_m).nan_to_num_(1).clamp_(-2 * _JUMP, 2 * _JUMP)
        # Noise cancels over a neighbourhood and over frames; a surface that moves does not.
        drift = torch.lerp(drift, kernels.box_mean(change, 31), 0.5)
        unrest = kernels.box_mean(change.abs(), 31) + 1e-5
        moving = torch.maximum((drift.abs() / unrest - 0.35) * 3, change.abs() * (2 / _JUMP) - 1)
        calm_m = torch.lerp(calm_m, depth_m, moving.clamp_(_NEWEST_SHARE, 1))
        self._state = calm_m, drift
        return calm_m
