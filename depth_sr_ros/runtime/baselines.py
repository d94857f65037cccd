"""The classical methods, on the CPU: bicubic, and OpenCV's guided filter and fast global smoother."""

from __future__ import annotations

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from depth_sr_ros.errors import ModelError
from depth_sr_ros.models.base import Prediction

NAMES = ("bicubic", "guided", "fgs")


def fill_nearest(depth: np.ndarray) -> np.ndarray:
    """Give each pixel that is not positive the value of the nearest one that is."""
    valid = depth > 0
    if valid.all() or not valid.any():
        return depth
    _, label = cv2.distanceTransformWithLabels((~valid).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    return depth[valid][label.astype(np.intp) - 1]


def guided_filter(depth: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    return cv2.ximgproc.guidedFilter(rgb, depth, 2, 25.0)


def global_smoother(depth: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    return cv2.ximgproc.fastGlobalSmootherFilter(rgb, depth, 60, 4)


class Baseline:
    """Holes filled from the nearest pixel, Pillow's bicubic as in the papers, then a filter if any."""

    device, replayable = torch.device("cpu"), False

    def __init__(self, name: str) -> None:
        self._filter = {"bicubic": None, "guided": guided_filter, "fgs": global_smoother}[name]
        self.uses_guide = self._filter is not None
        self.description = "OpenCV float32 on cpu"
        if self.uses_guide and not hasattr(cv2, "ximgproc"):
            raise ModelError(f"{name} needs OpenCV's contrib modules; pip install opencv-contrib-python-headless")

    def __call__(self, depth: Tensor, guide: Tensor | None, size: tuple[int, int]) -> Prediction:
        filled = torch.from_numpy(fill_nearest(depth[0, 0].numpy()))[None, None]
        enlarged = functional.interpolate(filled, size, mode="bicubic", antialias=True)
        if self._filter is None or guide is None:
            return Prediction(enlarged)
        return Prediction(torch.from_numpy(self._filter(enlarged[0, 0].numpy(), guide[0].numpy()))[None, None])
