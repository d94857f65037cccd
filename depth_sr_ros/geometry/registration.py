"""From the ToF's raw image to a grid that is aligned with the rectified colour view.

Points are thrown forward into a z-buffer, which only says roughly how far each cell's surface is.
Each cell then looks back along its own ray into the raw image, so edges keep sub-pixel positions.
`warp.py` defines both steps pixel by pixel.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from depth_sr_ros import kernels
from depth_sr_ros.errors import CalibrationError
from depth_sr_ros.geometry import lens, warp, warp_torch
from depth_sr_ros.geometry.camera import IDENTITY, Camera, Rig

_WIDEST_RAY = 4.0  # the tangent of the angle from the axis past which a lens model is not believed


class Registered(NamedTuple):
    """Maps on the aligned grid, h x w. Depths are Z in the colour frame, and 0 where unknown."""

    depth_m: Tensor  # interpolated between the readings, so it may lie between two surfaces
    support: Tensor  # the share of each cell that valid pixels cover
    reading_m: Tensor  # one actual reading: the nearest that fell into the cell or that the cell looks at
    hit_m: Tensor  # the nearest reading that fell into the cell
    ceiling_m: Tensor  # beside a near surface, farther depth would lie in its occlusion shadow; 0 elsewhere
    infrared: Tensor | None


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
    """The tables for two cameras, which hold wherever those stand.

    `grid` has about the ToF's own density, and at most the view's.
    """

    def __init__(self, rig: Rig, view: Camera, device: torch.device | str = "cpu", grid: Camera | None = None) -> None:
        self._rig, depth = rig, rig.depth
        own = view.resized(depth.width, depth.height)
        self._same_view = grid is None and not depth.distorted and depth.width <= view.width
        self._same_view &= np.allclose(depth.matrix, own.matrix, rtol=0, atol=0.02)
        shrink = min(1.0, (depth.fx * depth.fy / (view.fx * view.fy)) ** 0.5)
        size = (max(1, round(side * shrink)) for side in (view.width, view.height))
        self.grid = own if self._same_view else grid or view.resized(*size)
        self._pinhole = _pinhole_around(depth) if depth.distorted else depth
        rays, table = (
            np.ascontiguousarray(np.nan_to_num(lens.rays(depth)).transpose(2, 0, 1)),
            np.empty((0, 0, 2), "f4"),
        )
        if depth.distorted:
            table = np.nan_to_num(lens.distortion_map(depth, self._pinhole), nan=-1e4).clip(-1e4, 1e4)
        self.on_host = rays[2], table
        self._placed: tuple[object, np.ndarray] | None = None  # the last placement, and what it was for
        #: 3 x h x w: each raw pixel's ray (x, y), then 1 if it has one and 0 if not.
        self.rays = torch.from_numpy(rays).to(device)
        #: For each pixel of an undistorted ToF image, its (x, y) in the raw one; empty if that is undistorted already.
        self.lens = torch.from_numpy(table).to(device)

    def is_aligned(self, rig: Rig) -> bool:
        """Whether the raw image is the grid already."""
        return self._same_view and np.allclose(rig.depth_to_color, IDENTITY, atol=1e-5)

    def placement(self, rig: Rig, shift_px: tuple[float, ...] = (0, 0)) -> np.ndarray:
        """Where the ToF stands, as float32 7 x 4, with its depth moved right and down by `shift_px` cells.

        Rows 0 to 2 take a raw point to the grid, rows 3 to 5 a cell's (u z, v z, z) to the undistorted ToF image, and
        row 6 begins with the parallax in ToF pixels at 1 m.
        """
        if self._placed is None or self._placed[0] != (rig, shift_px):
            self._placed = (rig, shift_px), self._placement(rig, shift_px)
        return self._placed[1]

    def _placement(self, rig: Rig, shift_px: tuple[float, ...]) -> np.ndarray:
        grid, moved = np.eye(4), replace(self.grid, cx=self.grid.cx + shift_px[0], cy=self.grid.cy + shift_px[1])
        grid[:3, :3] = moved.matrix
        forward = grid @ rig.matrix
        parallax = np.linalg.norm(rig.matrix[:3, 3]) * rig.depth.fx
        return np.vstack([forward[:3], self._pinhole.matrix @ np.linalg.inv(forward)[:3], [parallax, 0, 0, 0]]).astype(
            "f4"
        )

    def __call__(self, depth_m: Tensor, infrared: Tensor | None = None, placement: Tensor | None = None) -> Registered:
        """Register raw Z depth, h x w with 0 where invalid. Without a `placement`, the ToF stands as in the rig."""
        if placement is None:
            if self.is_aligned(self._rig):
                return unmoved(depth_m, infrared)
            placement = torch.from_numpy(self.placement(self._rig)).to(depth_m.device)
        body = warp if kernels.on_host(depth_m) else warp_torch
        maps = body.register(depth_m, infrared, self.rays, self.lens, placement, self.grid.shape)
        return Registered(maps[0], maps[1], maps[2], maps[3], maps[4], None if infrared is None else maps[5])


def unmoved(depth_m: Tensor, infrared: Tensor | None) -> Registered:
    """Depth that is aligned already."""
    return Registered(depth_m, depth_m.sign(), depth_m, depth_m, torch.zeros_like(depth_m), infrared)
