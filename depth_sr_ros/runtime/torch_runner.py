"""A network run by torch, at full or at reduced precision."""

from __future__ import annotations

import torch
from torch import Tensor

from depth_sr_ros.models.base import DepthModel, Prediction
from depth_sr_ros.runtime.devices import device_name


class TorchRunner:
    """Takes over `model`. Its convolutions run in `precision`; normalisation stays in float32."""

    def __init__(self, model: DepthModel, device: torch.device, precision: torch.dtype = torch.float32) -> None:
        self._model = model.eval().requires_grad_(False).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._precision = precision
        self.device, self.uses_guide = device, model.uses_guide
        self.description = f"torch {str(precision).removeprefix('torch.')} on {device_name(device)}"

    def __call__(self, depth: Tensor, guide: Tensor | None, size: tuple[int, int]) -> Prediction:
        prepared = self._model.prepare(depth, size)
        if self._precision == torch.float32:
            return self._model.refine(prepared, guide)
        with torch.autocast(self.device.type, self._precision, cache_enabled=False):
            return self._model.refine(prepared, guide)
