"""The loss of `clean`."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from depth_sr_ros import kernels
from depth_sr_ros.models.base import Prediction

#: Confidence is the probability that a pixel is within this share of the true depth.
TOLERANCE = 0.02


def _sharpness(truth: Tensor) -> Tensor:
    """For each crop, from 0 if its edges pass through values in between to 1 if they do not."""
    above, below = truth - kernels.box_min(truth, 3), kernels.box_max(truth, 3) - truth
    between = torch.minimum(above, below).square().sum((1, 2, 3)) / ((above + below).square().sum((1, 2, 3)) + 1e-12)
    return (1.6 - between / 0.03).clamp(0, 1)


def loss(prediction: Prediction, prepared: tuple[Tensor, ...], truth: Tensor, by_edges: bool) -> Tensor:
    """Each crop's errors over those of its enlarged input, plus the confidence's cross-entropy.

    With `by_edges`, crops whose truth has soft edges count mainly by RMSE, and those with sharp
    edges also by a term that rewards lying exactly on a surface, against veils and halos.
    """
    known = truth.isfinite().float()
    truth = truth.nan_to_num(0, 0, 0)
    share = known.mean((1, 2, 3)).clamp(min=1e-6)

    def mean(image: Tensor) -> Tensor:
        return image.mean((1, 2, 3)) / share

    error = (prediction.depth - truth) * known
    # The floor keeps a crop with nothing to mend from outweighing the others.
    baseline = mean(((prepared[0] - truth) * known).square()).sqrt() + 0.003 * mean(truth) + 1e-9
    size = error.abs()
    rmse, mae = (mean(error.square()) + 1e-14).sqrt() / baseline, mean(size) / baseline
    losses = rmse + 3 * mae
    if by_edges:
        off_surface = mean((size / (truth * TOLERANCE / 2 + 1e-9)).log1p())
        losses = torch.lerp(3 * rmse + mae, losses + 1.5 * off_surface, _sharpness(truth))
    total = losses.mean()
    if prediction.confidence is None:
        return total
    some = (..., slice(None, None, 3), slice(None, None, 3))  # a ninth of the pixels, from every place in a cell
    right = (error.detach()[some].abs() < TOLERANCE * truth[some]).float()
    # A run that has diverged must reach the trainer as a non-finite loss, not as an exception here.
    confidence = torch.nan_to_num(prediction.confidence[some]).clamp(1e-6, 1 - 1e-6)
    return total + 0.5 * functional.binary_cross_entropy(confidence, right, known[some])
