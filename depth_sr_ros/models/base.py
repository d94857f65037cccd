"""The contract between a network and the runtime, the exporter and the trainer."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn


def full_precision(tensor: Tensor) -> AbstractContextManager[Any]:
    """Suspend autocast, if it is on for the tensor's device."""
    kind = tensor.device.type
    active = kind in ("cpu", "cuda") and torch.is_autocast_enabled(kind)
    return torch.autocast(kind, enabled=False) if active else nullcontext()


class Prediction(NamedTuple):
    """Float32 maps, B x 1 x H x W."""

    depth: Tensor
    confidence: Tensor | None = None  # 0 to 1


class DepthModel(nn.Module):
    """A network with its own enlargement and normalisation.

    The work is in two halves so that the trainer can batch samples of different scales: it calls
    `prepare` on each sample, joins the results along the batch axis and calls `refine` once.
    """

    #: Constructor arguments, which a checkpoint stores as JSON.
    settings: dict[str, Any]
    #: How inputs are scaled, in a few words, which a checkpoint records.
    normalisation: str
    #: False for a model that reads depth alone.
    uses_guide: bool = True
    #: False for weights that must stay in float32 on a CPU.
    allows_bfloat16: bool = True

    def prepare(self, depth: Tensor, size: tuple[int, int]) -> tuple[Tensor, ...]:
        """Fill and enlarge depth (B x 1 x h x w, 0 where invalid) to `size`, which is (H, W).

        It has no weights, and the shapes that it returns depend on `size` alone.
        """
        raise NotImplementedError

    def refine(self, prepared: tuple[Tensor, ...], guide: Tensor | None) -> Prediction:
        """Sharpen prepared depth. `guide` is uint8 RGB, B x H x W x 3, or None if there is no colour."""
        raise NotImplementedError

    def forward(self, depth: Tensor, guide: Tensor | None, size: tuple[int, int]) -> Prediction:
        with full_precision(depth):
            prepared = self.prepare(depth, size)
        return self.refine(prepared, guide)
