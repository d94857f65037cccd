"""CUDA graphs: a frame's hundreds of small kernels, recorded once and launched as one."""

from __future__ import annotations

import logging
from collections.abc import Callable, Hashable, Sequence

import torch
from torch import Tensor

_log = logging.getLogger(__name__)
_Work = Callable[..., dict[str, Tensor]]
_STEADY_CALLS = 3  # a rig that moves, or outputs that keep changing, would never repay a recording


def compiled(work: _Work, inputs: Sequence[Tensor]) -> _Work:
    """`work` in fewer kernels. A trace runs all its Python first, so that the compiler meets tensors alone."""
    from torch.fx.experimental.proxy_tensor import make_fx

    _log.warning("Compiling for this GPU; frames wait, for a minute or more the first time")
    try:
        fused = torch.compile(make_fx(lambda *tensors: work(*tensors))(*inputs), dynamic=False, fullgraph=True)
        fused(*inputs)
    except Exception as error:  # Triton and the C compiler have exceptions of their own
        _log.warning("It cannot be compiled, so it runs as it is: %s", str(error).partition("\n")[0])
        return work
    return fused


class _Graph:
    def __init__(self, work: _Work, inputs: Sequence[Tensor]) -> None:
        self._inputs = [tensor.clone() for tensor in inputs]
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
            self._outputs = work(*self._inputs)

    def __call__(self, inputs: Sequence[Tensor]) -> dict[str, Tensor]:
        for recorded, tensor in zip(self._inputs, inputs, strict=True):
            recorded.copy_(tensor)
        self._graph.replay()
        return self._outputs


class Replay:
    """Runs work on a GPU plainly at first, and from a graph once the same work keeps coming."""

    def __init__(self, compiles: bool = False) -> None:
        self.compiling = False  # from the start of a compilation until the next call
        self._compiles = compiles
        self._compiled: dict[Hashable, _Work] = {}  # kept, so that work which comes back does not wait again
        self._key: Hashable = None
        self._calls = 0
        self._graph: _Graph | None = None

    @property
    def recorded(self) -> bool:
        return self._graph is not None

    def __call__(self, key: Hashable, work: _Work, inputs: Sequence[Tensor]) -> dict[str, Tensor]:
        """`work(*inputs)`, where equal keys mean equal work. The next call may overwrite the result."""
        if self._key != (key, len(inputs)):
            self._key, self._calls, self._graph = (key, len(inputs)), 0, None
        self._calls += 1
        self.compiling = False
        if self._graph:
            with torch.cuda.device(inputs[0].device):
                return self._graph(inputs)
        plain = work(*inputs)
        if self._calls == _STEADY_CALLS and plain:
            try:
                with torch.cuda.device(inputs[0].device):
                    if self._compiles and self._key not in self._compiled:
                        self.compiling = True
                        self._compiled[self._key] = compiled(work, [tensor.clone() for tensor in inputs])
                    self._graph = _Graph(self._compiled.get(self._key, work), inputs)
            except RuntimeError as error:
                _log.warning("This model cannot run as a CUDA graph, so it runs plainly: %s", error)
        return plain
