"""From the ToF's raw image to a grid that is aligned with the rectified colour view.

Points are thrown forward into a z-buffer, which only says roughly how far each cell's surface is.
Each cell then looks back along its own ray into the raw image, so edges keep sub-pixel positions.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from depth_sr_ros import kernels
from depth_sr_ros.errors import CalibrationError
from depth_sr_ros.geometry import lens
from depth_sr_ros.geometry.camera import IDENTITY, Camera, Rig

#: Stands for "nothing here" where a minimum is taken; unlike infinity it survives arithmetic.
FAR_M = 1e9
_PARALLAX_PX = 0.75  # two depths are different surfaces if the baseline moves them this far apart,
_STEP = 0.02  # and they differ by this share: close to the camera, noise and slope alone move them that far
_MIXED = 0.08  # beside a near surface, a reading this much nearer than the far one is a mix of the two
_WIDEST_RAY = 4.0


class Registered(NamedTuple):
    """Maps on the aligned grid, 1 x 1 x h x w. Depths are Z in the colour frame."""

    depth_m: Tensor  # 0 where unknown
    support: Tensor  # the share of each cell that valid pixels cover
    nearest_m: Tensor  # the nearest point that fell into each cell, or FAR_M
    ceiling_m: Tensor | None  # beside a near surface, farther depth would lie in its occlusion shadow


def or_far(depth_m: Tensor) -> Tensor:
    """Depth with FAR_M in place of 0."""
    return depth_m.clone().eq_(0).mul_(FAR_M).add_(depth_m)


def _apart_px(shift_px: Tensor) -> Tensor:
    """The difference in parallax from which a depth with this parallax and another are two surfaces."""
    return (shift_px * _STEP).clamp_(min=_PARALLAX_PX)


def _is_aligned(rig: Rig, view: Camera) -> bool:
    depth = rig.depth
    if depth.distorted or depth.width > view.width or not np.allclose(rig.depth_to_color, IDENTITY, atol=1e-5):
        return False
    return np.allclose(depth.matrix, view.resized(depth.width, depth.height).matrix, rtol=0, atol=0.02)


def _pinhole_around(camera: Camera) -> Camera:
    """An undistorted view of the same density that holds all of `camera`'s rays, with a margin."""
    rays = lens.rays(camera)[..., :2].reshape(-1, 2).clip(-_WIDEST_RAY, _WIDEST_RAY)
    if np.isnan(rays).all():
        raise CalibrationError("the depth camera's distortion terms cannot be inverted; calibrate the camera")
    low, high = np.nanmin(rays, 0), np.nanmax(rays, 0)
    focal = min(camera.fx, 2048 / float((high - low).max() + 1e-6))
    width, height = ((high - low) * focal + 9).astype(int).tolist()
    return Camera(width, height, focal, focal, *(4 - low * focal).tolist())


class Registration:
    """The tables for one rig and view. `grid` has about the ToF's own density, and at most the view's."""

    def __init__(self, rig: Rig, view: Camera, device: torch.device | str = "cpu", grid: Camera | None = None) -> None:
        def table(planes: np.ndarray) -> Tensor:
            return torch.from_numpy(np.ascontiguousarray(planes.transpose(2, 0, 1), np.float32))[None].to(device)

        depth = rig.depth
        self.aligned = grid is None and _is_aligned(rig, view)
        if self.aligned:
            self.grid = view.resized(depth.width, depth.height)
            return
        shrink = min(1.0, (depth.fx * depth.fy / (view.fx * view.fy)) ** 0.5)
        self.grid = grid or view.resized(*(max(1, round(side * shrink)) for side in (view.width, view.height)))
        rotation, translation = rig.matrix[:3, :3], rig.matrix[:3, 3]
        self._parallax = float(np.linalg.norm(translation)) * depth.fx

        # Forward: (u z, v z, z) = depth * table + offset, on the grid with a border of one cell.
        bordered = replace(self.grid, cx=self.grid.cx + 1.5, cy=self.grid.cy + 1.5).matrix
        rays = lens.rays(depth)
        self._has_ray = table(np.isfinite(rays[..., :1])) if depth.distorted else None
        self._forward = table(np.nan_to_num(rays) @ (bordered @ rotation).T)
        self._forward_offset = table((bordered @ translation)[None, None])

        # Backward: (x z, y z, z) / cell depth = table + offset / cell depth, in an undistorted ToF image.
        pinhole = _pinhole_around(depth) if depth.distorted else depth
        self._backward = table(lens.rays(self.grid) @ (pinhole.matrix @ rotation.T).T)
        self._backward_offset = table((pinhole.matrix @ rotation.T @ -translation)[None, None])
        self._lens = None
        if depth.distorted:
            # Shifted, so that the zeros beyond the table's edge land outside the image.
            self._lens = table(np.nan_to_num(lens.distortion_map(depth, pinhole)).clip(-1e4, 1e4) + 2)

    def _z_buffer(self, depth_m: Tensor) -> Tensor:
        """The nearest point in each cell of the bordered grid."""
        valid = torch.sign(depth_m)
        shift = (valid * self._parallax).div_(depth_m.clamp(min=1e-6))
        farthest = kernels.box_max(depth_m, 3).clamp_(min=1e-6).reciprocal_().mul_(self._parallax)
        # A pixel that mixes two surfaces would land in the gap between them and pass for a third.
        behind = kernels.box_max(shift, 3).sub_(shift).gt_(_apart_px(shift))
        between = behind.mul_(shift.sub_(farthest).gt_(farthest.mul_(_MIXED).clamp_(max=_PARALLAX_PX)))
        points = torch.addcmul(self._forward_offset, self._forward, depth_m)
        z = points[:, 2:]
        unusable = between.add_(torch.minimum(z, depth_m).lt_(1e-6))
        z.add_(unusable, alpha=2 * FAR_M)
        height, width = self.grid.shape
        places = points[:, :2].div_(z)
        column, row = places[:, 0].clamp_(0, width + 1).int(), places[:, 1].clamp_(0, height + 1).int()
        cells = depth_m.new_full(((height + 2) * (width + 2),), FAR_M)
        cells.scatter_reduce_(0, column.add_(row, alpha=width + 2).flatten().long(), z.flatten(), "amin")
        return cells.view(1, 1, height + 2, width + 2)[:, :, 1:-1, 1:-1].contiguous()

    def __call__(self, depth_m: Tensor) -> Registered:
        """Register raw Z depth, 1 x 1 x h x w with 0 where invalid."""
        if self.aligned:
            return Registered(depth_m, torch.sign(depth_m), or_far(depth_m), None)
        if self._has_ray is not None:
            depth_m = depth_m * self._has_ray
        nearest_m = self._z_buffer(depth_m)
        guess_m = kernels.box_min(nearest_m, 3)
        inverse = guess_m.reciprocal()
        seen = torch.addcmul(self._backward, self._backward_offset, inverse)
        places = seen[:, :2].div_(seen[:, 2:].clamp_(min=1e-3)).clamp_(-8, 2e4)
        if self._lens is not None:
            places = kernels.sample(self._lens, places[:, :1], places[:, 1:]).sub_(2)
        x, y = places[:, :1], places[:, 1:]
        support = kernels.sample(torch.sign(depth_m), x, y)
        found_m = kernels.sample(depth_m, x, y).div_(support.clamp(min=1e-3))
        found_m = (
            found_m.sub_(self._backward_offset[:, 2:]).div_(self._backward[:, 2:].clamp(min=1e-3)).clamp_(min=1e-6)
        )

        # Looking back past a nearer surface finds that surface, which is not in this cell.
        disagreement = found_m.reciprocal().sub_(inverse).mul_(self._parallax)
        disagreement.div_(_apart_px(inverse * self._parallax))
        support.mul_(support.clone().gt_(0.25).mul_(inverse.gt_(2 / FAR_M)).mul_(disagreement.clone().lt_(1)))
        witnessed = disagreement.ge_(-1).add_(nearest_m.clone().lt_(FAR_M))
        ceiling_m = guess_m.mul_(1.05).add_(witnessed, alpha=FAR_M)
        return Registered(found_m.mul_(torch.sign(support)), support, nearest_m, ceiling_m)
