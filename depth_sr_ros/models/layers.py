"""FastNet's building blocks."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional


def to_cells(image: Tensor, side: int) -> Tensor:
    """B x H x W x C to B x h x w x (side * side * C), repeating the last row and column to fill the cells."""
    batch, height, width, channels = image.shape
    rows, columns = (height + side - 1) // side, (width + side - 1) // side
    for axis, (old, new) in enumerate([(height, rows * side), (width, columns * side)], 1):
        if torch.compiler.is_compiling() or old != new:
            image = image.index_select(axis, torch.arange(new, device=image.device).clamp(max=old - 1))
    cells = image.reshape(batch, rows, side, columns, side * channels).transpose(2, 3)
    return cells.reshape(batch, rows, columns, side * side * channels)


def from_cells(cells: Tensor, side: int, size: tuple[int, int]) -> Tensor:
    """B x h x w x (side * side) to B x 1 x H x W."""
    batch, rows, columns, _ = cells.shape
    image = (
        cells.reshape(batch, rows, columns, side, side).transpose(2, 3).reshape(batch, 1, rows * side, columns * side)
    )
    return image.narrow(2, 0, size[0]).narrow(3, 0, size[1])


class Conv(nn.Conv2d):
    """A convolution with its activation, so that a runtime can swap in one fused call."""

    def __init__(
        self, inputs: int, outputs: int, side: int, stride: int = 1, relu: bool = False, gain: float = 1.0
    ) -> None:
        super().__init__(inputs, outputs, side, stride, padding=(side - 1) // 2)
        self.relu = relu
        nn.init.normal_(self.weight, std=gain / (inputs * side * side) ** 0.5)
        nn.init.zeros_(self.bias)  # type: ignore[arg-type]

    def forward(self, features: Tensor, plus: Tensor | None = None) -> Tensor:  # type: ignore[override]
        """`plus` is added to the result of a convolution that has no activation."""
        features = super().forward(self.fit(features))
        if plus is not None:
            return features.add_(plus)
        return features.relu_() if self.relu else features

    def fit(self, features: Tensor) -> Tensor:
        """Pad odd sides, whose last row or column a strided convolution would drop."""
        if self.stride[0] == 1:
            return features
        extra = (0, features.shape[3] % 2, 0, features.shape[2] % 2)
        return functional.pad(features, extra) if torch.compiler.is_compiling() or any(extra) else features


class Block(nn.Module):
    """A residual block; with a `gain` of 0 it starts as the identity."""

    def __init__(self, width: int, gain: float = 0.5) -> None:
        super().__init__()
        self.first, self.second = Conv(width, width, 3, relu=True), Conv(width, width, 3, gain=gain)

    def forward(self, features: Tensor) -> Tensor:
        return self.second(self.first(features), features)


class Gate(nn.Module):
    """Lets depth features decide how much of each guide feature to take."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.trust = Conv(width, width, 1, gain=0.5)
        self.blend = Conv(width, width, 1, gain=0.5)

    def forward(self, depth: Tensor, guide: Tensor) -> Tensor:
        return torch.addcmul(depth, self.trust(depth), self.blend(guide))
