"""The foundation models that prompt DuCos, built with transformers."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn import functional

from depth_sr_ros.errors import ModelError
from depth_sr_ros.models.hub import hub_file

PATCH = 14
TOKEN_WIDTH = 384
_TABLE_SIDE = 37  # patches a side in the position table

# Tensor names in older releases of transformers -> those that a checkpoint stores.
_RENAMED = {
    ".attention.attention.query.": ".attention.q_proj.",
    ".attention.attention.key.": ".attention.k_proj.",
    ".attention.attention.value.": ".attention.v_proj.",
    ".attention.output.dense.": ".attention.o_proj.",
}


def _transformers() -> Any:
    try:
        import transformers
    except ImportError:
        raise ModelError("DuCos needs the transformers package; pip install transformers") from None
    return transformers


def _backbone_config(taps: tuple[int, ...]) -> Any:
    return _transformers().Dinov2Config(
        hidden_size=TOKEN_WIDTH,
        num_attention_heads=6,
        num_hidden_layers=taps[-1],
        image_size=_TABLE_SIDE * PATCH,
        out_indices=list(taps),
        reshape_hidden_states=False,
    )


def _pretrained(kind: Any, repository: str, config: Any) -> Any:
    path = hub_file(repository, "model.safetensors")
    try:
        model, found = kind.from_pretrained(path.parent, config=config, output_loading_info=True)
    except (OSError, RuntimeError, SafetensorError):
        found = None
    if found is None or found["missing_keys"]:
        raise ModelError(f"{path} is corrupt or is not {repository}; delete it and try again")
    return model


def _positions(embeddings: Any, _tokens: Tensor, height: int, width: int) -> Tensor:
    """The position table resampled as DINOv2's own code does: by a factor with 0.1 added, not to a size."""
    table, rows, columns = embeddings.position_embeddings, height // PATCH, width // PATCH
    if rows == columns == _TABLE_SIDE:
        return table
    grid = table[:, 1:].unflatten(1, (_TABLE_SIDE, _TABLE_SIDE)).permute(0, 3, 1, 2)
    factors = (rows + 0.1) / _TABLE_SIDE, (columns + 0.1) / _TABLE_SIDE
    grid = functional.interpolate(grid, scale_factor=factors, mode="bicubic")
    return torch.cat([table[:, :1], grid.flatten(2).mT], 1)


class Dinov2(nn.Module):
    """DINOv2 Small, frozen and fetched from the Hub. It has no depth head."""

    def __init__(self, taps: tuple[int, ...]) -> None:
        super().__init__()
        self.backbone = _pretrained(_transformers().Dinov2Backbone, "facebook/dinov2-small", _backbone_config(taps))
        self.backbone.embeddings.interpolate_pos_encoding = partial(_positions, self.backbone.embeddings)
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))  # ImageNet's
        self.register_buffer("deviation", torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))
        self.requires_grad_(False)

    def forward(self, rgb: Tensor) -> tuple[Tensor, ...]:
        """Normed tokens at each tap, the class token first, for RGB from 0 to 1."""
        return self.backbone((rgb - self.get_buffer("mean")) / self.get_buffer("deviation")).feature_maps


class DepthAnything(nn.Module):
    """Depth Anything V2 Small, of which only the biases train. A DuCos checkpoint holds all of it."""

    def __init__(self, taps: tuple[int, ...]) -> None:
        super().__init__()
        transformers = _transformers()
        config = transformers.DepthAnythingConfig(backbone_config=_backbone_config(taps))
        self.network = transformers.DepthAnythingForDepthEstimation(config)
        embeddings = self.network.backbone.embeddings
        embeddings.interpolate_pos_encoding = partial(_positions, embeddings)
        for name, weight in self.named_parameters():
            weight.requires_grad_(name.endswith(".bias"))
        self._register_state_dict_hook(_to_stored_names)
        self._register_load_state_dict_pre_hook(_to_installed_names, with_module=True)

    def load_pretrained(self) -> None:
        repository = "depth-anything/Depth-Anything-V2-Small-hf"
        self.network.load_state_dict(_pretrained(type(self.network), repository, self.network.config).state_dict())

    def forward(self, rgb: Tensor) -> tuple[Tensor, ...]:
        """As `Dinov2.forward`. DuCos's authors apply no ImageNet normalisation."""
        return self.network.backbone(rgb).feature_maps

    def relative_depth(self, tokens: tuple[Tensor, ...], rows: int, columns: int) -> Tensor:
        """Inverse depth of unknown scale, B x 1 x 14 rows x 14 columns."""
        return self.network.head(self.network.neck(tokens, rows, columns), rows, columns)[:, None]


def _stored_name(name: str) -> str:
    for old, new in _RENAMED.items():
        name = name.replace(old, new)
    return name


def _to_stored_names(_module: nn.Module, state: dict[str, Tensor], *_: Any) -> None:
    for name in list(state):
        state[_stored_name(name)] = state.pop(name)


def _to_installed_names(module: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name, _weight in module.named_parameters(prefix.rstrip(".")):
        if _stored_name(name) in state:
            state[name] = state.pop(_stored_name(name))
