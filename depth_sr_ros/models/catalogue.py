"""From a model's name or a checkpoint's path to the network."""

from __future__ import annotations

from pathlib import Path

from depth_sr_ros.errors import ModelError
from depth_sr_ros.models.base import DepthModel
from depth_sr_ros.models.checkpoint import load_checkpoint
from depth_sr_ros.models.ducos.authors import load_authors_checkpoint
from depth_sr_ros.models.hub import hub_file

WEIGHTS = Path(__file__).parent / "weights"

_DUCOS_REPOSITORY = "RaynWu2002/DuCos"
_DUCOS_FILES = {"ducos": "RealRGBDD", "ducos-tofdsr": "RealTOFDSR", "ducos-x4": "x4"}


def model_names() -> list[str]:
    """Every network that `load_model` knows by name."""
    return sorted([*(path.stem for path in WEIGHTS.glob("*.safetensors")), *_DUCOS_FILES])


def load_model(name_or_path: str | Path) -> DepthModel:
    """A named network or a checkpoint, on the CPU and ready for inference."""
    name = str(name_or_path)
    if name in _DUCOS_FILES:
        return load_authors_checkpoint(hub_file(_DUCOS_REPOSITORY, f"DuCos/ckpts/{_DUCOS_FILES[name]}.pth.tar"))
    path = WEIGHTS / f"{name}.safetensors" if name in model_names() else Path(name).expanduser()
    if not path.is_file():
        raise ModelError(f"{name!r} is neither a model nor a file; give a checkpoint or {', '.join(model_names())}")
    return load_authors_checkpoint(path) if path.suffix in (".tar", ".pth", ".pt") else load_checkpoint(path)
