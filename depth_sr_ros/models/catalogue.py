"""From a model's name or a checkpoint's path to the network."""

from __future__ import annotations

from pathlib import Path

from depth_sr_ros.errors import ModelError
from depth_sr_ros.models.base import DepthModel
from depth_sr_ros.models.checkpoint import load_checkpoint

WEIGHTS = Path(__file__).parent / "weights"


def model_names() -> list[str]:
    """Every network that `load_model` knows by name."""
    return sorted(path.stem for path in WEIGHTS.glob("*.safetensors"))


def load_model(name_or_path: str | Path) -> DepthModel:
    """A named network or a checkpoint, on the CPU and ready for inference."""
    name = str(name_or_path)
    path = WEIGHTS / f"{name}.safetensors" if name in model_names() else Path(name).expanduser()
    if not path.is_file():
        raise ModelError(f"{name!r} is neither a model nor a file; give a checkpoint or {', '.join(model_names())}")
    return load_checkpoint(path)
