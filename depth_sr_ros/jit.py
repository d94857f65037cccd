"""Per-pixel loops, compiled by Numba on first use and cached on disk."""

from __future__ import annotations

import ctypes
import logging
import re
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from numba.core import event

_log = logging.getLogger(__name__)
# NaN and infinity keep their meaning; sums may be reordered and fused, which is what lets loops vectorise.
_OPTIONS: dict[str, Any] = {
    "nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "arcp", "nsz"}, "no_cfunc_wrapper": True,
}  # fmt: skip
#: What a loop computes with. Python's own numbers become 64 bits wide there, so constants are cast to float32.
Real = float | np.float32
_LEAST_BAND = 40_000  # pixels; a thread takes longer to wake than a smaller band takes to compute
_BANDS_A_THREAD = 2  # so that one which has the edges does not keep the others waiting
_TORCH, _Work = ctypes.CDLL(torch._C.__file__), ctypes.CFUNCTYPE(None, ctypes.c_void_p)


@cache
def _checksum(module: str) -> int:
    """Of one of our modules, and of all those that it takes names from."""
    path = Path(__file__).parent.parent.joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_text(encoding="utf-8") if path.is_file() else ""  # a package has no names of its own
    imported = re.findall(rf"^from ({__package__}\.\S+) import", source, re.MULTILINE)
    return zlib.crc32(f"{source}{[_checksum(each) for each in imported]}".encode())


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """A loop that Python calls. It releases the GIL."""
    # Numba files a loop under its name, and would miss a change to a constant or a step in another module.
    function.__qualname__ += f"_{_checksum(function.__module__):x}"
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        _FirstCompilation.outlook = "every start does, until NUMBA_CACHE_DIR names a folder that can be written"
        return numba.njit(**_OPTIONS)(function)


def step(function: Callable[..., Any]) -> Callable[..., Any]:
    """A named step of such a loop."""
    inlined: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}
    return numba.njit(**inlined, **_OPTIONS)(function)


@step
def lesser(a: Any, b: Any) -> Any:
    """As `min`, whose care for NaN keeps a loop from vectorising."""
    return a if a < b else b


@step
def greater(a: Any, b: Any) -> Any:
    return a if a > b else b


def threads() -> int:
    """The loops use as many as torch does, so that one setting holds for both."""
    return torch.get_num_threads()


def in_bands(loop: Callable[..., Any], rows: int, pixels: int, *arguments: Any) -> None:
    """Run `loop(first_row, end_row, *arguments)` over `rows`, in bands that the threads share.

    The threads are torch's own OpenMP team. It spins between convolutions, so a second pool would wait for its cores.
    """
    count = min(_BANDS_A_THREAD * threads(), rows, pixels // _LEAST_BAND)
    if min(count, threads()) < 2 or not hasattr(_TORCH, "GOMP_parallel"):
        loop(0, rows, *arguments)
        return
    bands, errors = iter(range(count)), []

    def work(_: object) -> None:
        try:
            for band in bands:
                loop(rows * band // count, rows * (band + 1) // count, *arguments)
        except BaseException as error:  # it cannot pass through OpenMP
            errors.append(error)

    _TORCH.GOMP_parallel(_Work(work), None, threads(), 0)
    if errors:
        raise errors[0]


class _FirstCompilation(event.Listener):
    said, outlook = False, "later starts reuse them"

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.said = True
            _log.warning("Compiling the per-pixel stages for this processor; %s", self.outlook)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _FirstCompilation())
