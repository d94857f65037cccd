"""When two depths belong to one surface. Thresholds are shares of the depth, as a ToF camera's errors are."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from depth_sr_ros.jit import Real, greater, lesser, step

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
    rows, columns = (side - 1 for side in depth_m.shape)
    a, b, c, d = (depth_m[y : y + rows : down, x : x + columns : across] for y in (0, 1) for x in (0, 1))
    whole = a * b * c * d > 0
    twists = torch.where(whole, (a - b - c + d).abs() / a, torch.inf).flatten()
    third = functional.pad(twists, (0, 1), value=torch.inf).sort().values.gather(0, whole.sum()[None] // 3)[0]
    return third.nan_to_num(posinf=0) / (2 * _LOWER_THIRD)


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
