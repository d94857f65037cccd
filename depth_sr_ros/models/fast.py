"""`fast` and `accurate`: a U-Net on a quarter-size grid that corrects enlarged depth.

Each cell of the grid holds 4x4 output pixels. Depth and guide are normalised by their local mean
and contrast, so range, offset and exposure do not matter and 16-bit arithmetic is precise enough.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from depth_sr_ros import kernels
from depth_sr_ros.models.base import DepthModel, Prediction, full_precision
from depth_sr_ros.models.filling import fill_holes, noise_level
from depth_sr_ros.models.layers import Block, Conv, Gate, from_cells, to_cells

CELL = 4
LARGEST_SCALE = 16
_PIXELS = CELL * CELL
_HINTS = 10


def _color_basis() -> Tensor:
    """From a cell's 48 bytes to 16 lumas and two colour differences at half size: 48 x 24."""
    luma = torch.kron(torch.eye(_PIXELS), torch.tensor([[0.3], [0.5], [0.2]]))
    pairs = torch.tensor([[0.5, 0], [0.5, 0], [0, 0.5], [0, 0.5]])
    differences = [torch.tensor([[1.0], [-1], [0]]), torch.tensor([[0.0], [-1], [1]])]
    return torch.cat([luma, *(torch.kron(torch.kron(pairs, pairs), axis * 0.7) for axis in differences)], 1) / 255


def _planar(cells: Tensor) -> Tensor:
    return cells.permute(0, 3, 1, 2)


def _last(planes: Tensor) -> Tensor:
    return planes.permute(0, 2, 3, 1)


def _mean(cells: Tensor) -> Tensor:
    """Over the channels of B x h x w x C, as B x 1 x h x w."""
    return (cells @ cells.new_full((cells.shape[3],), 1 / cells.shape[3]))[:, None]


class FastNet(DepthModel):
    """`widths` and `blocks` are per level, finest first; `extra` blocks start as the identity."""

    normalisation = "local mean and contrast"
    adam_only = ("head", "confidence")
    basis: Tensor
    spread: Tensor

    def __init__(
        self, widths: Sequence[int] = (32, 48, 64, 96), extra: Sequence[int] = (0, 0, 0, 0), flips: int = 1
    ) -> None:
        super().__init__()
        self.settings = {"widths": list(widths), "extra": list(extra), "flips": flips}
        top, pairs = widths[0], list(pairwise(widths))
        self.register_buffer("basis", _color_basis(), persistent=False)
        spread = torch.block_diag(torch.ones(1, _PIXELS), torch.ones(1, 4), torch.ones(1, 4))
        self.register_buffer("spread", spread, persistent=False)
        self.depth_stem = Conv(_PIXELS + _HINTS, top, 3, relu=True)
        self.guide_stem = Conv(24, top, 3, relu=True)
        self.first_gate, self.last_gate = Gate(top), Gate(top)
        self.down = nn.ModuleList(Conv(fine, coarse, 2, stride=2) for fine, coarse in pairs)
        self.encode = nn.ModuleList(Block(coarse) for _, coarse in pairs)
        self.up = nn.ModuleList(Conv(coarse, fine, 1) for fine, coarse in pairs)
        self.decode = nn.ModuleList(Conv(fine, fine, 3, relu=True) for fine, _ in pairs)
        self.before, self.after = (
            nn.ModuleList(
                nn.Sequential(*(Block(width, 0.0) for _ in range(count)))
                for width, count in zip(widths, extra, strict=True)
            )
            for _ in range(2)
        )
        self.mix = Conv(top, 48, 1, relu=True)
        self.head = nn.ModuleList(Conv(48, count, 1, gain=gain) for count, gain in ((16, 0.02), (16, 0.5), (3, 0.02)))
        self.confidence = Conv(48, _PIXELS, 1, gain=0.1)

    def prepare(self, depth: Tensor, size: tuple[int, int]) -> tuple[Tensor, ...]:
        """The enlarged depth, and on the cell grid: noise, holes, scale and where the samples lie."""
        grid = [(side + CELL - 1) // CELL for side in size]
        valid, filled = torch.sign(depth), fill_holes(depth)
        noise = kernels.linear(noise_level(filled, valid), grid)
        holes = kernels.linear(1 - valid, grid)
        steps = [depth.new_ones(()) * depth.shape[axis + 2] / size[axis] for axis in (0, 1)]
        rows, columns = (
            (torch.arange(count, device=depth.device) + 0.5) * (2 * math.pi * CELL * step)
            for count, step in zip(grid, steps, strict=True)
        )
        scale = (-0.5 * (steps[0] * steps[1]).log()).clamp(0, math.log(LARGEST_SCALE)) - 1.4
        phases = rows.cos()[:, None], rows.sin()[:, None], columns.cos(), columns.sin()
        hints = torch.cat([noise, holes, *(plane.expand_as(holes) for plane in (scale, *phases))], 1)
        return kernels.cubic(filled, size), hints

    def _normalise_guide(self, guide: Tensor) -> tuple[Tensor, Tensor]:
        cells = to_cells(guide, CELL).float() @ self.basis
        means = kernels.box_mean(_planar(cells @ (self.spread.T / self.spread.sum(1))).contiguous(), 3)
        cells -= _last(means) @ self.spread
        contrast = kernels.box_mean(_mean(cells.abs()), 5) + 0.01
        return cells.div_(_last(contrast)), contrast

    def _features(self, depth: Tensor, guide: Tensor) -> Tensor:
        guide = self.guide_stem(guide)
        levels = [self.before[0](self.first_gate(self.depth_stem(depth), guide))]
        for level, (down, encode) in enumerate(zip(self.down, self.encode, strict=True)):
            levels.append(self.before[level + 1](encode(down(levels[-1]))))
        features = self.after[-1](levels.pop())
        for level in reversed(range(len(levels))):
            coarse = functional.interpolate(self.up[level](features), levels[level].shape[2:], mode="nearest")
            features = coarse.add_(levels[level])
            if level == 0:
                features = self.last_gate(features, guide)
            features = self.after[level](self.decode[level](features).add(features))
        return self.mix(features)

    def refine(self, prepared: tuple[Tensor, ...], guide: Tensor | None) -> Prediction:
        enlarged, hints = prepared
        height, width = enlarged.shape[2:]
        with full_precision(enlarged):
            if guide is None:
                guide = enlarged.new_zeros((enlarged.shape[0], height, width, 3), dtype=torch.uint8)
            colors, contrast = self._normalise_guide(guide)
            cells = to_cells(_last(enlarged), CELL)
            mean = kernels.box_mean(_mean(cells), 3)
            relief = cells - _last(mean)
            noise, floor = hints[:, :1], 1e-4 * mean.abs() + 1e-20
            amplitude = kernels.box_mean(_mean(relief.abs()), 5) + noise + floor
            relief = relief.div_(_last(amplitude))
            context = [
                (noise / amplitude + 1e-3).log() * 0.5 + 1,
                (amplitude / floor).log() * 0.5 - 2.5,
                ((mean - kernels.box_mean(mean, 7)) / amplitude).clamp(-8, 8) * 0.5,
                contrast.log() + 3,
                hints[:, 1:],
            ]
            dtype = self.mix.weight.dtype
            relief, colors = _planar(relief).to(dtype), _planar(colors).to(dtype)
            inputs = torch.cat([_last(relief), _last(torch.cat(context, 1).to(dtype))], 3)
        features = self._features(_planar(inputs), colors)

        # Each pixel gets a smooth correction, and chooses between two surfaces one step apart.
        smooth, choice, gains = (layer(features) for layer in self.head)
        step, keep, follow = gains.split(1, 1)
        side = torch.addcmul(choice, follow, colors[:, :_PIXELS].to(choice.dtype)).tanh()
        change = torch.addcmul(torch.addcmul(smooth, step, side), keep, relief.to(smooth.dtype))
        depth = torch.addcmul(cells, _last(change).float(), _last(amplitude))
        confidence = _last(self.confidence(features)).float().add(3).sigmoid()
        return Prediction(from_cells(depth, CELL, (height, width)), from_cells(confidence, CELL, (height, width)))
