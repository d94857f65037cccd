"""From a `Frame` to a `Result`: register, upsample, mask, and filter in time."""

from depth_sr_ros.pipeline.pipeline import Pipeline

__all__ = ["Pipeline"]
