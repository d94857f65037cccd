"""When two depths belong to one surface. Thresholds are shares of the depth, as a ToF camera's errors are."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from depth_sr_ros import kernels
from depth_sr_ros.jit import Real, compiled, greater, lesser, step

#: Depths this near each other are one surface to a robot: the accuracy that the manual promises.
SAME_SURFACE = np.float32(0.02)
#: Depths this far apart are two surfaces, whatever the noise.
OTHER_SURFACE = np.float32(0.08)
#: Inside the pipeline, unknown depth is 0. A search for the nearest depth starts from this.
FAR_M = np.float32(1e9)

_SAMPLES_A_SIDE = 48
_LOWER_THIRD = 0.431  # a third of normal noise is smaller than this many deviations


def noise_share(depth_m: Tensor) -> Tensor:
    """The deviation of H x W depth over the depth, as a scalar tensor; less for noise that neighbours share.

    It comes from the twist of 2x2 readings, which planes do not excite, at its lower third, which edges do not reach.
    """
    down, across = (max(1, side // _SAMPLES_A_SIDE) for side in depth_m.shape)
    if kernels.on_host(depth_m):
        found = _twists(np.ascontiguousarray(depth_m.numpy()), down, across)
        rank = len(found) // 3
        return torch.tensor(float(np.partition(found, rank)[rank]) / (2 * _LOWER_THIRD) if len(found) else 0.0)
    rows, columns = (side - 1 for side in depth_m.shape)
    a, b, c, d = (depth_m[y : y + rows : down, x : x + columns : across] for y in (0, 1) for x in (0, 1))
    whole = a * b * c * d > 0
    twists = torch.where(whole, (a - b - c + d).abs() / a, torch.inf).flatten()
    third = functional.pad(twists, (0, 1), value=torch.inf).sort().values.gather(0, whole.sum()[None] // 3)[0]
    return third.nan_to_num(posinf=0) / (2 * _LOWER_THIRD)


@compiled
def _twists(depth_m: np.ndarray, down: int, across: int) -> np.ndarray:
    twists, count = np.empty((len(depth_m) // down + 1) * (depth_m.shape[1] // across + 1), np.float32), 0
    for y in range(0, len(depth_m) - 1, down):
        for x in range(0, depth_m.shape[1] - 1, across):
            a, b, c, d = depth_m[y, x], depth_m[y, x + 1], depth_m[y + 1, x], depth_m[y + 1, x + 1]
            twists[count] = abs((a - b) - (c - d)) / a
            count += a * b * c * d > 0
    return twists[:count]


@step
def extremes(above: np.ndarray, own: np.ndarray, below: np.ndarray, x: int) -> tuple[Real, Real]:
    """The nearest and the farthest known depth of the 3x3 cells from column `x` on."""
    nearest_m, farthest_m = FAR_M, np.float32(0)
    for dx in range(3):
        a, b, c = above[x + dx], own[x + dx], below[x + dx]
        nearest_m = lesser(
            lesser(nearest_m, a if a > 0 else FAR_M), lesser(b if b > 0 else FAR_M, c if c > 0 else FAR_M)
        )
        farthest_m = greater(greater(farthest_m, a), greater(b, c))
    return nearest_m, farthest_m
