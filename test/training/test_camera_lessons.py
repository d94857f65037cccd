"""The samples and the loss that `fast` and `accurate` learn from."""

import numpy as np
import pytest
import torch

from depth_sr_ros.models.base import Prediction
from depth_sr_ros.models.catalogue import load_model
from depth_sr_ros.training.data.batches import Batch
from depth_sr_ros.training.data.cameras import Cameras
from depth_sr_ros.training.objectives import camera
from depth_sr_ros.training.objectives.base import CameraObjective, Lesson


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp()))


def samples(count=40, **shares):
    source, random = Cameras(rooms=0, scenes=3, **shares), np.random.default_rng(0)
    return [source.sample(random, 96) for _ in range(count)]


@pytest.mark.parametrize("shares", [{}, {"wall_share": 1}, {"binned_share": 1}, {"alike_share": 1}])
def test_every_kind_of_sample_is_whole(shares):
    for depth_m, rgb, truth_m, infrared in samples(**shares):
        assert depth_m.dtype == truth_m.dtype == np.float32 and rgb.shape == (96, 96, 3) and truth_m.shape == (96, 96)
        assert depth_m.any() and (depth_m >= 0).all() and (truth_m > 0).all()
        assert truth_m.min() * 0.9 < np.median(depth_m[depth_m > 0]) < truth_m.max() * 1.1
        assert infrared is None or (infrared.shape == depth_m.shape and np.isfinite(infrared).all())


def test_binned_cameras_are_coarse():
    assert np.percentile([len(each.depth_m) for each in samples(binned_share=1)], 80) < 96 / 2.4


@pytest.mark.parametrize(("error", "factor"), [(0.001, 1), (0.2, 2)])
def test_caution_doubles_the_pull_on_an_answer_far_behind_its_surface_and_leaves_noise_alone(error, factor):
    truth = torch.ones(1, 1, 8, 8)
    depth = truth.clone()
    depth[..., :4] += error
    depth[..., 4:] -= error
    camera.loss(Prediction(depth.requires_grad_()), truth * 1.01, truth, flatness=0, caution=1).backward()
    assert float(depth.grad[..., 0].mean() / -depth.grad[..., 7].mean()) == pytest.approx(factor, rel=1e-3)


def test_a_teachers_answer_that_is_no_depth_teaches_nothing(monkeypatch):
    batch, pupil, teacher = Batch.of(samples(2)), load_model("fast"), load_model("fast")
    lesson, losses = Lesson(CameraObjective(pupil), False, teacher, 0.5), []
    for answer_m in (torch.nan, 0.0, -0.04):
        taught = batch.truth.clone()
        taught[..., 40, 40] = answer_m
        monkeypatch.setattr(teacher, "refine", lambda *_, taught=taught: Prediction(taught))
        losses.append(lesson(batch.ready_for(pupil, teacher))["loss"].item())
    assert np.isfinite(losses).all() and len(set(losses)) == 1
