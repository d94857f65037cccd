"""Numeric flags with limits."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable
from typing import Any


def within(kind: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    """An argparse type for an int or a float from `low` to `high`."""

    def convert(text: str) -> Any:
        try:
            if low <= (value := kind(text)) <= high:
                return value
        except ValueError:
            pass
        limits = f"from {low:g}" + (f" to {high:g}" if high < math.inf else " up")
        raise argparse.ArgumentTypeError(f"{text!r} is not a {'whole ' * (kind is int)}number {limits}")

    return convert
