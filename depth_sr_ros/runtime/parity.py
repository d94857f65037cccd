"""The start-up check that a faster path still computes what float32 does."""

from __future__ import annotations

import logging
from collections.abc import Callable

import torch
from torch import Tensor

from depth_sr_ros.runtime.base import Runner

_log = logging.getLogger(__name__)
SIZES = (24, 32), (96, 128)
#: The largest mean difference, as a share of the depth. Sound 16-bit paths stay under a tenth of it.
TOLERANCE = 0.004


def built_in_frame(depth_size: tuple[int, int], size: tuple[int, int]) -> tuple[Tensor, Tensor]:
    """Depth and guide of a disc before a slanted, striped wall, with a ripple for noise and a hole."""

    def draw(height: int, width: int) -> tuple[Tensor, Tensor, Tensor]:
        y, x = torch.meshgrid(torch.linspace(-1, 1, height), torch.linspace(-1, 1, width), indexing="ij")
        return x, y, x * x + y * y < 0.3

    x, y, disc = draw(*depth_size)
    depth = torch.where(disc, 1.2, 2.5 + 0.4 * x) + 0.01 * torch.sin(977 * x * y + 131 * x)
    depth[(x > 0.7) & (y > 0.7)] = 0
    x, y, disc = draw(*size)
    wall = (120 + 40 * torch.sin(25 * y))[..., None] * torch.tensor([0.6, 1, 1.2])
    return depth[None, None], torch.where(disc[..., None], torch.tensor([220.0, 70, 40]), wall).byte()[None]


@torch.inference_mode()
def answer(runner: Runner, sizes: tuple[tuple[int, int], tuple[int, int]] = SIZES) -> Tensor:
    """The runner's depth for the built-in frame, H x W, on the CPU."""
    depth, guide = (tensor.to(runner.device) for tensor in built_in_frame(*sizes))
    return runner(depth, guide if runner.uses_guide else None, sizes[1]).depth[0, 0].cpu()


def difference(found: Tensor, expected: Tensor) -> float:
    """Infinite if `found` is not finite."""
    return float(((found - expected).abs().mean() / expected.abs().mean()).nan_to_num(torch.inf, torch.inf))


def checked(
    make_fast: Callable[[], Runner], plain: Runner, sizes: tuple[tuple[int, int], tuple[int, int]] = SIZES
) -> Runner:
    """The fast runner if it agrees with the plain one, and otherwise the plain one, with a warning."""
    expected = answer(plain, sizes)
    try:
        fast = make_fast()
        apart = difference(answer(fast, sizes), expected)
    except Exception as error:  # each backend has exceptions of its own, and any of them has the same remedy
        _log.warning("The fast path fails on the built-in frame (%s); using %s", error, plain.description)
        return plain
    if apart <= TOLERANCE:
        return fast
    _log.warning("%s differs from float32 by %.1f%%; using %s", fast.description, 100 * apart, plain.description)
    return plain
