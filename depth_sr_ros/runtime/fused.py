"""FastNet's convolutions as single oneDNN calls, with packed weights and the activation or sum inside."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from depth_sr_ros.models.layers import Conv


class _FusedConv(nn.Module):
    def __init__(self, conv: Conv, precision: torch.dtype) -> None:
        super().__init__()
        self.weight, self._bias = conv.weight.detach().to(precision), conv.get_parameter("bias").detach().to(precision)
        self._fit, self._activation = conv.fit, "relu" if conv.relu else "none"
        self._geometry = conv.padding, conv.stride, conv.dilation, 1
        self._shape: torch.Size | None = None
        self._packed = self.weight

    def forward(self, features: Tensor, plus: Tensor | None = None) -> Tensor:
        features = self._fit(features)
        if features.shape != self._shape:
            self._packed = torch.ops.mkldnn._reorder_convolution_weight(self.weight, *self._geometry, features.shape)
            self._shape = features.shape
        convolve, arguments = torch.ops.mkldnn._convolution_pointwise, (self._packed, self._bias, *self._geometry)
        if plus is None:
            return convolve.default(features, *arguments, self._activation, [], None)
        return convolve.binary(features, plus, *arguments, "add", None, None, [], None)


def fuse(module: nn.Module, precision: torch.dtype) -> None:
    """Swap every `Conv` inside `module`. The result serves inference on a CPU only."""
    for name, child in module.named_children():
        if isinstance(child, Conv):
            setattr(module, name, _FusedConv(child, precision))
        else:
            fuse(child, precision)
