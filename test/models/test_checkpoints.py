import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from support.small_recipes import TINY_FMPN
from torch.testing import assert_close

from depth_sr_ros.errors import ModelError
from depth_sr_ros.models.catalogue import WEIGHTS, load_model
from depth_sr_ros.models.checkpoint import save_checkpoint
from depth_sr_ros.models.fmpn.network import Fmpn


@pytest.fixture
def model():
    return Fmpn(**TINY_FMPN["settings"]).eval()


@pytest.fixture
def path(model, tmp_path):
    save_checkpoint(tmp_path / "model.safetensors", model)
    return tmp_path / "model.safetensors"


def rewrite(path, tensors=(), **changes):
    with safe_open(path, "pt") as file:
        metadata = file.metadata()
    copies = {name: tensor.clone() for name, tensor in load_file(path).items()}
    save_file({**copies, **dict(tensors)}, path, {**metadata, **changes})


def test_a_checkpoint_rebuilds_the_same_model(model, path):
    loaded, depth = load_model(path), torch.rand(1, 1, 5, 6) + 1
    assert loaded.settings == model.settings
    assert_close(loaded(depth, None, (20, 24)), model(depth, None, (20, 24)), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(b""), "corrupt"),
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "corrupt"),
        (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1"), "not a checkpoint"),
        (lambda path: save_file({"weight": torch.ones(1)}, path), "another program's"),
        (lambda path: rewrite(path, version="2"), "newer checkpoint format 2"),
        (lambda path: rewrite(path, architecture="future"), "settings that this version cannot use"),
        (lambda path: rewrite(path, settings='{"future": 1}'), "settings that this version cannot use"),
        (lambda path: rewrite(path, settings="{"), "settings that this version cannot use"),
        (lambda path: rewrite(path, normalisation="other"), "another normalisation"),
        (lambda path: rewrite(path, {"srcnns.3.rebuild.bias": torch.ones(2)}), "does not fit"),
        (lambda path: rewrite(path, {"srcnns.3.rebuild.bias": torch.tensor([torch.nan])}), "not finite"),
        (lambda path: path.unlink(), "neither a model nor a file"),
    ],
)
def test_a_bad_checkpoint_is_one_line_that_says_so(path, damage, message):
    damage(path)
    with pytest.raises(ModelError, match=message) as caught:
        load_model(path)
    assert str(path) in str(caught.value) and "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: path.write_bytes(b""), "corrupt"),
        (lambda path: path.write_bytes(b"<html>Not found</html>"), "corrupt"),
        (lambda path: path.write_bytes(b"PK\x03\x04 cut short"), "corrupt"),
        (lambda path: torch.save({"state_dict": {"conv.weight": torch.ones(1)}}, path), "another program's"),
        (lambda path: torch.save([1, 2], path), "another program's"),
    ],
)
def test_so_is_a_bad_file_in_torchs_format(tmp_path, write, message):
    write(tmp_path / "x4.pth.tar")
    with pytest.raises(ModelError, match=message):
        load_model(tmp_path / "x4.pth.tar")


def test_no_shipped_file_is_over_10_mb():
    sizes = [path.stat().st_size for path in WEIGHTS.glob("*.safetensors")]
    assert sizes and max(sizes) <= 10_000_000
