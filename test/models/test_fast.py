"""The compiled paths of `fast` against the torch version that it trains with."""

import copy

import pytest
import torch

from depth_sr_ros import Prediction, Upsampler, jit
from depth_sr_ros.models.catalogue import load_model
from depth_sr_ros.models.fast.dot_products import INSTRUCTIONS
from depth_sr_ros.models.fast.network import CameraNet
from depth_sr_ros.runtime import parity


@pytest.fixture(scope="module")
def model():
    return load_model("fast").requires_grad_(False)


@pytest.mark.skipif(not INSTRUCTIONS, reason="this processor has no 8-bit dot products")
def test_eight_bits_are_the_default():
    assert "int8" in Upsampler.load("fast", "cpu").description


@pytest.mark.parametrize("with_infrared", [False, True])
@pytest.mark.parametrize("sizes", [((24, 32), (96, 128)), ((43, 56), (159, 211)), ((70, 90), (81, 105))])
@torch.inference_mode()
def test_every_path_gives_what_torch_does_in_any_number_of_bands(model, sizes, with_infrared, monkeypatch):
    depth, guide = parity.built_in_frame(*sizes)
    grain = torch.rand(depth.shape, generator=torch.Generator().manual_seed(0))
    arguments = depth, guide, sizes[1], parity.built_in_infrared(depth) * (1 + grain) if with_infrared else None
    for path in model.tuned_paths(bfloat16=False):
        expected = copy.deepcopy(model).train("int8" in path.description)(*arguments)  # training rounds as int8 does
        monkeypatch.setattr(jit, "threads", lambda: 1)
        found = path.build()(*arguments)
        # One rounding that falls the other way spreads through the layers, so they agree to a fraction of the noise.
        apart = (found.depth / expected.depth - 1).abs()
        assert apart.median() < 1e-4 and apart.mean() < 1e-3
        assert (found.confidence - expected.confidence).abs().mean() < 0.005
        monkeypatch.setattr(jit, "threads", lambda: 3)
        monkeypatch.setattr(jit, "_LEAST_BAND", 1)
        torch.testing.assert_close(path.build()(*arguments).depth, found.depth, rtol=0, atol=0)


@torch.inference_mode()
def test_widths_that_fill_no_whole_block_run_in_integers_too():
    torch.manual_seed(0)
    odd = CameraNet((10, 21), (1, 0), eight_bit=True)
    odd.trunk.head.weight.data *= 30
    arguments = *parity.built_in_frame((24, 32), (93, 130)), (93, 130)
    for path in odd.tuned_paths(bfloat16=False):
        assert (path.build()(*arguments).depth / odd.eval()(*arguments).depth - 1).abs().median() < 3e-4


def test_training_and_inference_are_one_function(model):
    arguments = *parity.built_in_frame((24, 32), (96, 128)), (96, 128)
    learning = load_model("fast").train()
    assert (learning(*arguments).depth / model(*arguments).depth - 1).abs().median() < 1e-4


def test_a_wider_and_deeper_network_starts_with_the_same_answer():
    torch.manual_seed(0)
    small, large = CameraNet((8, 12), (0, 0)), CameraNet((12, 20), (1, 1))
    small.trunk.head.weight.data *= 30
    large.load_state_dict(large.inherited(small.state_dict()), strict=False)
    arguments = *parity.built_in_frame((24, 32), (96, 128)), (96, 128)
    torch.testing.assert_close(large(*arguments).depth, small(*arguments).depth, rtol=0, atol=1e-4)


@pytest.mark.parametrize(("step_m", "confidence"), [(0.0, 0.8), (0.12, 0.4), (0.36, 0.08)])
def test_mirrored_passes_that_disagree_lower_the_confidence(step_m, confidence, monkeypatch):
    """Each pass puts the left half before the right one, so the mirrored passes contradict the others."""
    answer = 2 + step_m * torch.tensor([-0.5, 0.5]).repeat_interleave(8).expand(1, 1, 16, 16)
    monkeypatch.setattr(CameraNet, "refine", lambda *_: Prediction(answer, torch.full_like(answer, 0.8)))
    joined = CameraNet(flips=4)(torch.full((1, 1, 4, 4), 2.0), None, (16, 16))
    torch.testing.assert_close(joined.depth, torch.full_like(answer, 2))
    torch.testing.assert_close(joined.confidence, torch.full_like(answer, confidence))
