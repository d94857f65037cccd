"""Depth as a picture."""

from __future__ import annotations

import cv2
import numpy as np


def depth_range(depth_m: np.ndarray) -> tuple[float, float]:
    """The near and far ends of a colour scale, which a few outliers do not stretch."""
    some = depth_m[::4, ::4]
    some = some[some > 0]
    near_m, far_m = np.percentile(some, [1, 99]) if len(some) else (0, 1)
    return float(near_m), float(max(far_m, near_m + 0.05))


def colorize(depth_m: np.ndarray, near_m: float, far_m: float) -> np.ndarray:
    """Uint8 RGB: red is near, blue is far and black is unknown."""
    levels = np.nan_to_num((far_m - depth_m) * (230 / max(far_m - near_m, 1e-9))).clip(0, 230) + 15
    palette = cv2.applyColorMap(np.arange(256, dtype=np.uint8), cv2.COLORMAP_TURBO)[..., ::-1].reshape(256, 1, 3).copy()
    palette[0] = 0
    return cv2.applyColorMap(levels.astype(np.uint8) * (depth_m > 0), palette)


def before_and_after(before_m: np.ndarray, after_m: np.ndarray) -> np.ndarray:
    """Two depth images of one size side by side, on one colour scale."""
    return colorize(np.hstack([before_m, after_m]), *depth_range(before_m))
