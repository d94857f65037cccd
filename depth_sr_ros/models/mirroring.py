"""A network's answers for mirrored inputs, which err differently."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

from depth_sr_ros.models.base import Prediction

_FLIPS = ((), (0, 1), (0,), (1,))


def mirrored_answers(
    one_pass: Callable[..., Prediction],
    flips: int,
    depth: Tensor,
    guide: Tensor | None,
    size: tuple[int, int],
    infrared: Tensor | None,
) -> list[Tensor]:
    """The depths and the confidences of `flips` passes, mirrored back and stacked along a new first axis."""
    answers = []
    for axes in _FLIPS[:flips]:
        planar, last = [axis + 2 for axis in axes], [axis + 1 for axis in axes]
        flipped = None if guide is None else guide.flip(last)
        answer = one_pass(depth.flip(planar), flipped, size, None if infrared is None else infrared.flip(planar))
        answers.append([output.flip(planar) for output in answer[:2] if output is not None])
    return [torch.stack(outputs) for outputs in zip(*answers, strict=True)]
