"""Point clouds: rows x columns x 4 of float32, with x, y, z in metres and then the bytes B, G, R, 0."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from depth_sr_ros import kernels
from depth_sr_ros.geometry import lens
from depth_sr_ros.geometry.camera import Camera, Rig

_GREY = 0x808080


def block_side(view: Camera, max_points: int, least: int) -> int:
    """The smallest block, from `least` up, that thins the view to `max_points` (0 is no limit)."""
    side = least
    while max_points and math.ceil(view.width / side) * math.ceil(view.height / side) > max_points:
        side += 1
    return side


def _colored(x: Tensor, y: Tensor, z: Tensor, rgb: Tensor | None) -> Tensor:
    if rgb is None:
        color = torch.full_like(z, _GREY, dtype=torch.int32)
    else:
        color = rgb[..., 2].int().add_(rgb[..., 1], alpha=1 << 8).add_(rgb[..., 0], alpha=1 << 16)
    return kernels.interleave(x, y, z, color.view(torch.float32))


def organised(depth_m: Tensor, rgb: Tensor | None, view: Camera, side: int) -> Tensor:
    """The cloud of H x W depth, in which each block of `side` keeps its nearest pixel on that pixel's own ray."""
    if side == 1:
        row = torch.arange(view.height, device=depth_m.device)[:, None]
        column = torch.arange(view.width, device=depth_m.device)
    else:
        nearness = depth_m.neg().nan_to_num_(-torch.inf)[None]
        index = functional.max_pool2d(nearness, side, ceil_mode=True, return_indices=True)[1][0]
        row = index.div(view.width, rounding_mode="trunc")
        column = index.sub(row, alpha=view.width)
        depth_m = depth_m.take(index)
        rgb = None if rgb is None else rgb.reshape(-1, 3).index_select(0, index.flatten()).view(*index.shape, 3)
    return _colored((column - view.cx) / view.fx * depth_m, (row - view.cy) / view.fy * depth_m, depth_m, rgb)


class MeasuredCloud:
    """The ToF's own points, moved into the view's frame and otherwise untouched."""

    def __init__(self, rig: Rig, view: Camera, device: torch.device) -> None:
        self._view = view
        turned = (lens.rays(rig.depth) @ rig.matrix[:3, :3].T).transpose(2, 0, 1)
        self._rays = torch.from_numpy(np.ascontiguousarray(turned, np.float32)).to(device)
        self._origin = torch.tensor(rig.matrix[:3, 3, None, None], dtype=torch.float32, device=device)

    def __call__(self, depth_m: Tensor, outside_only: bool = False) -> Tensor:
        """The grey cloud of raw h x w depth, NaN where invalid or, if asked, inside the view."""
        points = torch.addcmul(self._origin, self._rays, depth_m.masked_fill(depth_m == 0, torch.nan))
        if outside_only:
            (x, y, z), view = points, self._view
            across = (x / z * view.fx + view.cx - (view.width - 1) / 2).abs() < view.width / 2
            down = (y / z * view.fy + view.cy - (view.height - 1) / 2).abs() < view.height / 2
            points = points.masked_fill(across & down & (z > 0), torch.nan)
        return _colored(points[0], points[1], points[2], None)


def unorganised(*parts: np.ndarray) -> np.ndarray:
    """The known points of several clouds, as one row."""
    return np.concatenate([part[np.isfinite(part[..., 2])] for part in parts])[None]
