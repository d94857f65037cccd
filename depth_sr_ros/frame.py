"""What goes into the pipeline and what comes out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from depth_sr_ros.geometry.camera import Camera, Rig


@dataclass(frozen=True)
class Frame:
    """One capture, as the cameras took it: distorted and unregistered.

    `depth_m` is float32 metres of `rig.depth`'s size, NaN or 0 where invalid. `rgb` is uint8,
    H x W x 3 of `rig.color`'s size, or None to upsample without a guide.
    """

    depth_m: np.ndarray
    rgb: np.ndarray | None
    rig: Rig
    stamp_ns: int = 0


@dataclass(frozen=True)
class Result:
    """A frame's outputs in the rectified `view`. Those not asked for are None.

    A cloud is float32, rows x columns x 4: x, y, z in metres (NaN where unknown), then the bytes
    blue, green, red, 0. An unorganised cloud has one row.
    """

    view: Camera
    stamp_ns: int
    guided: bool
    depth_m: np.ndarray | None = None  # float32 Z, NaN where unknown
    rgb: np.ndarray | None = None  # uint8, H x W x 3; None for a frame without colour
    confidence: np.ndarray | None = None  # float32, 0 to 1; 0 where depth is unknown
    cloud: np.ndarray | None = None
    preview: np.ndarray | None = None  # uint8 RGB, before and after side by side
    input_depth_m: np.ndarray | None = None  # the registered measurements, enlarged as blocks
    input_cloud: np.ndarray | None = None  # every measurement as taken, in the view's frame
    overruled_pixels: int = 0  # where a measurement stands in place of the model's answer


OUTPUTS = frozenset({"depth_m", "rgb", "confidence", "cloud", "preview", "input_depth_m", "input_cloud"})
