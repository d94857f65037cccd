"""DuCos's prompt branch: from a colour image, through a foundation model, to a feature map."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from depth_sr_ros.models.ducos.foundation import PATCH, TOKEN_WIDTH, DepthAnything, Foundation
from depth_sr_ros.models.ducos.layers import convolution


def patch_grid(height: int, width: int) -> tuple[int, int]:
    """Rows and columns of patches: both sides grow by one factor, and then to whole patches."""
    factor = max(math.ceil(side / PATCH) * PATCH / side for side in (height, width))
    return math.ceil(int(height * factor) / PATCH), math.ceil(int(width * factor) / PATCH)


def _resized(image: Tensor, size: tuple[int, int]) -> Tensor:
    return functional.interpolate(image, size, mode="bicubic", align_corners=True)


class PromptBranch(nn.Module):
    def __init__(self, foundation: Foundation, width: int) -> None:
        super().__init__()
        self.foundation = foundation
        self.projections = nn.ModuleList(convolution(TOKEN_WIDTH, width, 1) for _ in range(4))
        self.join = convolution(4 * width, width, 1)
        self.enlarge = nn.Sequential(
            nn.ConvTranspose2d(width, width, 4, 4), nn.LeakyReLU(0.2), nn.ConvTranspose2d(width, width, 2, 2)
        )
        self.smooth = convolution(width, width)

    def tokens(self, rgb: Tensor) -> tuple[Tensor, ...]:
        """The foundation model's four sets of tokens for B x 3 x H x W colour."""
        rows, columns = patch_grid(*rgb.shape[2:])
        return self.foundation(functional.interpolate(rgb, (rows * PATCH, columns * PATCH), mode="bicubic"))

    def forward(self, tokens: tuple[Tensor, ...], image_size: tuple[int, int], size: tuple[int, int]) -> Tensor:
        """The prompt at `size`."""
        maps = [each[:, 1:].unflatten(1, patch_grid(*image_size)).permute(0, 3, 1, 2) for each in tokens]
        joined = self.join(torch.cat([project(each) for project, each in zip(self.projections, maps, strict=True)], 1))
        return self.smooth(_resized(self.enlarge(joined), size))

    def relative_depth(self, tokens: tuple[Tensor, ...], image_size: tuple[int, int]) -> Tensor | None:
        """The foundation model's own estimate of inverse depth, if it has a depth head."""
        if not isinstance(self.foundation, DepthAnything):
            return None
        return _resized(self.foundation.relative_depth(tokens, *patch_grid(*image_size)).float(), image_size)
