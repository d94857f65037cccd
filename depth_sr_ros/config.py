"""Every parameter once: its default, range and help."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

MAX_SIDE = 8192
MAX_PIXELS = 4096 * 4096


def _parameter(name: str, default: Any, help: str, **limits: Any) -> Any:
    return field(default=default, metadata={"name": name, "help": help, **limits})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The node's parameters. A field is the parameter's name with its dot as an underscore."""

    model: str = _parameter("model", "fast", "A model's name, or a checkpoint's or ONNX file's path")
    device: str = _parameter("device", "auto", "auto, cpu, cuda or cuda:N")
    threads: int = _parameter("threads", 0, "CPU threads; 0 takes up to four cores", range=(0, 256))
    calibration: str = _parameter("calibration", "", "A calibration file; it outranks CameraInfo and TF")
    output_width: int = _parameter(
        "output.width", 0, "Width of the outputs in pixels; 0 is the colour width", range=(0, MAX_SIDE)
    )
    depth_scale: float = _parameter(
        "depth.scale", 0.0, "Metres per count; 0 means 0.001 for integers and 1 for floats", range=(0.0, 1000.0)
    )
    depth_radial: bool = _parameter("depth.radial", False, "Depth is distance along the ray, not along Z")
    depth_min: float = _parameter("depth.min", 0.0, "Nearer readings are dropped (metres)", range=(0.0, 1000.0))
    depth_max: float = _parameter(
        "depth.max", 0.0, "Farther readings are dropped (metres); 0 is no limit", range=(0.0, 1000.0)
    )
    mask_confidence: float = _parameter(
        "mask.confidence", 0.3, "Pixels of lower confidence are masked; 0 keeps them all", range=(0.0, 1.0)
    )
    mask_fill_holes: bool = _parameter("mask.fill_holes", True, "Fill isolated holes of up to 3x3 ToF pixels")
    temporal_enabled: bool = _parameter("temporal.enabled", False, "Calm still surfaces over time")
    cloud_max_points: int = _parameter(
        "cloud.max_points", 320_000, "The cloud is thinned to this many points; 0 is no limit", range=(0, MAX_PIXELS)
    )
    cloud_stride: int = _parameter(
        "cloud.stride", 1, "Keep the nearest point of each block of at least this side", range=(1, 64)
    )
    cloud_outside_view: bool = _parameter(
        "cloud.outside_view", False, "Add measurements outside the colour view; the cloud is then unorganised"
    )
