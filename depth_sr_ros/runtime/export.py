"""Writing a network, with its hole fill, enlargement and normalisation, as one ONNX file."""

from __future__ import annotations

import json
import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from depth_sr_ros.errors import ModelError
from depth_sr_ros.files import replacing
from depth_sr_ros.models.base import DepthModel
from depth_sr_ros.runtime import onnx_runner, parity
from depth_sr_ros.runtime.torch_runner import TorchRunner

_Sizes = tuple[tuple[int, int], tuple[int, int]]
# Unequal sides that divide by nothing, so that the exporter assumes nothing of them.
_EXAMPLE: _Sizes = (71, 101), (139, 205)


class _Whole(nn.Module):
    """The guide gives the output size, even to a model that reads no colour."""

    def __init__(self, model: DepthModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, depth: Tensor, guide: Tensor) -> tuple[Tensor, ...]:
        prediction = self.model(depth, guide if self.model.uses_guide else None, (guide.shape[1], guide.shape[2]))
        return tuple(output for output in prediction if output is not None)


def export_onnx(model: DepthModel, path: str | Path, sizes: _Sizes | None = None) -> None:
    """Export for `sizes`, which is ((h, w), (H, W)), or for any sizes. The file is run before it is kept."""
    if not sizes and not getattr(model, "exports_any_size", True):
        raise ModelError("this model exports at fixed sizes only; give --depth-size and --size")
    checked_at, free = sizes or parity.SIZES, torch.export.Dim.AUTO
    expected = parity.answer(TorchRunner(model, torch.device("cpu")), checked_at)
    whole = _Whole(model.to(memory_format=torch.contiguous_format)).eval()  # type: ignore[call-overload]
    example = parity.built_in_frame(*(sizes or _EXAMPLE))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists every torchvision operator that is absent
    with replacing(path) as partial, warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        try:
            program = torch.onnx.export(
                whole,
                example,
                input_names=["depth", "guide"],
                output_names=["dense", "confidence"][: len(whole(*example))],
                dynamic_shapes=None if sizes else ({2: free, 3: free}, {1: free, 2: free}),
                dynamo=True,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            remedy = "report it" if sizes else "give --depth-size and --size"
            raise ModelError(f"this model does not export ({type(error.__cause__).__name__}); {remedy}") from error
        assert program is not None
        stride = onnx_runner.REFERENCE_STRIDE
        facts: dict[str, object]
        facts = {"version": onnx_runner.FORMAT_VERSION, "uses_guide": model.uses_guide, "fixed": sizes is not None}
        facts |= {
            "depth_size": checked_at[0],
            "size": checked_at[1],
            "reference": expected[::stride, ::stride].tolist(),
        }
        program.model.metadata_props[onnx_runner.METADATA_KEY] = json.dumps(facts)
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # stack traces, with this computer's paths
        program.save(partial, external_data=False)
        onnx_runner.load_onnx(partial, "cpu", torch.get_num_threads())
