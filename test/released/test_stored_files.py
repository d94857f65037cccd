"""Whatever version 0.1 stored opens whole."""

import inspect
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support.scenes import make_rig

from depth_sr_ros import Upsampler
from depth_sr_ros.cli.main import main
from depth_sr_ros.geometry.calibration import read_calibration
from depth_sr_ros.models.catalogue import load_model
from depth_sr_ros.models.checkpoint import own_tensors, stored_network
from depth_sr_ros.models.registry import architecture_of
from depth_sr_ros.training import assembly
from depth_sr_ros.training.data.sources import KINDS
from depth_sr_ros.training.recipe import read_recipe

STORED = Path(__file__).parent / "stored"
ANSWERS = dict(np.load(STORED / "answers.npz"))


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A user's folder with the stored run in it."""
    for name in ("run", "frames"):
        shutil.copytree(STORED / name, tmp_path / name)
    shutil.copy(STORED / "own.yaml", tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def other_fast(monkeypatch):
    """As if `fast` and `accurate` named an architecture that has nothing in common with theirs of old."""
    other = STORED / "fmpn.safetensors"
    monkeypatch.setattr(
        assembly, "load_model", lambda name: load_model(other if name in ("fast", "accurate") else name)
    )


@pytest.mark.parametrize("name", [name for name in ANSWERS if "." in name] + ["accurate"])
def test_checkpoints_and_exports_answer_within_a_millimetre(name):
    upsample = Upsampler.load(STORED / (name if "." in name else f"{name}.safetensors"), "cpu")
    assert np.median(np.abs(upsample(ANSWERS["depth_m"], ANSWERS["rgb"]) - ANSWERS[name])) < 0.001


@pytest.mark.parametrize("path", sorted((STORED / "recipes").iterdir()), ids=lambda path: path.stem)
def test_a_recipe_still_names_its_network_objectives_and_data(path, monkeypatch):
    monkeypatch.setattr("depth_sr_ros.models.ducos.foundation.Foundation.load_pretrained", lambda self: None)
    recipe = read_recipe(path)
    with torch.device("meta" if path.stem.startswith("ducos") else "cpu"):
        model = assembly.initial_model(recipe)
    assert json.loads(json.dumps(model.settings)).keys() >= recipe.model.settings.keys()
    for stage in recipe.stages:
        assert assembly.stage_objective(stage, model, "objective").weights
    for data in [recipe.data | stage.data for stage in recipe.stages] + [
        s.data for s in recipe.validation.sets.values()
    ]:
        assert data.keys() - {"kind"} <= inspect.signature(KINDS[data["kind"]]).parameters.keys()


@pytest.mark.parametrize(
    ("overrides", "settings"),
    [
        (["model.settings={extra: [1, 1, 2], taps: true, flips: 4}"], {"extra": [1, 1, 2], "taps": True, "flips": 4}),
        (["model.settings={taps: true}"], {"extra": [0, 0, 0], "taps": True, "flips": 1}),
        (["model={architecture: fast}"], {"extra": [0, 0, 0], "taps": False, "flips": 1}),
        (["init=accurate", "model.settings={taps: false}"], {"extra": [1, 1, 2], "taps": False, "flips": 4}),
    ],
)
def test_a_recipe_for_the_former_fast_starts_from_clean(other_fast, overrides, settings):
    model = assembly.initial_model(read_recipe(STORED / "own.yaml", overrides))
    assert architecture_of(model) == "fast" and model.settings == {"widths": [32, 48, 80], **settings}
    clean = own_tensors(load_model("clean"))
    assert all(torch.equal(tensor, clean[name]) for name, tensor in own_tensors(model).items())


@pytest.mark.parametrize("model", ["{}", "{architecture: fast}", "{settings: {extra: [1, 1, 2], taps: true}}"])
def test_a_recipe_that_starts_from_fast_trains(here, model):
    assert main(["train", "own.yaml", f"model={model}", "stages.0.steps=1", "--out", "new"]) == 0
    assert np.isfinite(Upsampler.load("new/last.safetensors", "cpu")(ANSWERS["depth_m"], ANSWERS["rgb"])).all()


@pytest.mark.parametrize("recipe", ["own.yaml", "accurate"])  # a shipped recipe's name may mean another by now
def test_a_run_resumes_with_its_own_network(here, other_fast, recipe, caplog):
    assert main(["train", recipe, "--out", "run"]) == 0
    assert "after step 2" in caplog.text and torch.load("run/state.pt", weights_only=True)["step"] == 4
    assert stored_network("run/last.safetensors") == stored_network(STORED / "run" / "last.safetensors")


@pytest.mark.parametrize("words", [["own.yaml", "seed=5"], ["accurate", "seed=5"], ["fast"], ["fmpn"]])
def test_but_not_under_another_recipe(here, words, capsys):
    assert main(["train", *words, "--out", "run"]) == 1
    assert "holds a run whose" in capsys.readouterr().err


def test_a_calibration_gives_its_rig():
    calibration = read_calibration(STORED / "rig.yaml")
    rig = make_rig(distortion=(-0.1, 0.02, 0, 0, 0), turn=(0.01, 0, 0.02))
    assert (calibration.depth, calibration.color, calibration.color_time_offset_s) == (rig.depth, rig.color, 0.012)
    np.testing.assert_allclose(np.reshape(calibration.depth_to_color, (4, 4)), rig.matrix, atol=1e-12)


def keys_of(tree, prefix=""):
    if isinstance(tree, list):
        return {key for branch in tree for key in keys_of(branch, prefix)}
    branches = tree.items() if isinstance(tree, dict) else ()
    return {key for name, branch in branches for key in {prefix + name} | keys_of(branch, f"{prefix}{name}/")}


def test_a_bag_is_scored_into_json_that_a_reader_of_the_old_can_read(tmp_path):
    assert main(["eval", str(STORED / "bag"), "--model", "bicubic", "--json", str(tmp_path / "scores.json")]) == 0
    old, new = (json.loads((folder / "scores.json").read_text()) for folder in (STORED, tmp_path))
    assert keys_of(old) <= keys_of(new) and (new["unit"], new["reference"]) == (old["unit"], old["reference"])
    old, new = old["models"]["bicubic"], new["models"]["bicubic"]
    assert new["frames"] == old["frames"] and new["coverage"] > 0.9 * old["coverage"] and new["mae"] < 1.1 * old["mae"]
