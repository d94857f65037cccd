"""What the `Upsampler` asks of a model on a device."""

from __future__ import annotations

from typing import Protocol

import torch
from torch import Tensor

from depth_sr_ros.models.base import Prediction


class Runner(Protocol):
    #: Where its tensors live.
    device: torch.device
    #: Backend, precision and device, for the log.
    description: str
    uses_guide: bool
    #: Whether its work can be recorded in a CUDA graph.
    replayable: bool

    def __call__(self, depth: Tensor, guide: Tensor | None, size: tuple[int, int]) -> Prediction:
        """As `DepthModel.forward`, for a batch of one."""
