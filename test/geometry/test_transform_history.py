import cv2
import numpy as np
import pytest

from depth_sr_ros.geometry import transforms
from depth_sr_ros.geometry.transforms import TransformHistory, pose_matrix, quaternion_of

SECOND = 1_000_000_000
STRAIGHT = (0, 0, 0, 1)
QUARTER_TURN = (0, 0, 0.5**0.5, 0.5**0.5)


def test_quaternions_agree_with_opencv():
    for vector in [*np.random.default_rng(0).uniform(-1.8, 1.8, (20, 3)), np.array([np.pi, 0, 0])]:
        angle = np.linalg.norm(vector)
        quaternion = (*(vector / angle * np.sin(angle / 2)), np.cos(angle / 2))
        matrix = pose_matrix((0, 0, 0), quaternion)
        np.testing.assert_allclose(matrix[:3, :3], cv2.Rodrigues(vector)[0], atol=1e-9)
        assert abs(np.dot(quaternion_of(matrix), quaternion)) == pytest.approx(1)


def test_siblings_are_joined_through_their_parent():
    history = TransformHistory()
    history.add("base", "/depth", (1, 0, 0), QUARTER_TURN, 0, True)
    history.add("base", "color", (0, 2, 0), STRAIGHT, 0, True)
    history.add("map", "base", (9, 9, 9), STRAIGHT, 0, False)  # long stale, and not on the way
    assert history.lookup("color", "depth", 99 * SECOND) @ (1, 0, 0, 1) == pytest.approx((1, -1, 0, 1))
    assert history.frames == {"map", "base", "depth", "color"}
    assert history.lookup("color", "elsewhere", 0) is None


def test_a_moving_transform_is_interpolated_and_goes_stale():
    history = TransformHistory()
    history.add("a", "b", (2, 0, 0), np.negative(QUARTER_TURN), 2 * SECOND, False)
    history.add("a", "b", (0, 0, 0), STRAIGHT, 0, False)
    assert history.lookup("a", "b", SECOND) @ (1, 0, 0, 1) == pytest.approx((1 + 0.5**0.5, 0.5**0.5, 0, 1))
    assert history.lookup("a", "b", 4 * SECOND) is None
    history.clear_dynamic()
    assert history.lookup("a", "b", SECOND) is None


def test_invalid_transforms_and_loops_give_no_answer():
    history = TransformHistory()
    history.add("a", "b", (np.nan, 0, 0), STRAIGHT, 0, True)
    history.add("a", "b", (0, 0, 0), (0, 0, 0, 0), 0, True)
    assert history.lookup("a", "b", 0) is None
    history.add("a", "b", (0, 0, 0), STRAIGHT, 0, True)
    history.add("b", "a", (0, 0, 0), STRAIGHT, 0, True)
    assert history.lookup("c", "a", 0) is None


def test_the_history_is_bounded_and_keeps_static_frames(monkeypatch):
    monkeypatch.setattr(transforms, "MAX_FRAMES", 5)
    history = TransformHistory()
    history.add("depth", "color", (1, 0, 0), STRAIGHT, 0, True)
    for index in range(50):
        history.add("map", f"tag{index}", (0, 0, 0), STRAIGHT, 0, False)
        history.add("map", "base", (index, 0, 0), STRAIGHT, index * SECOND, False)
    assert len(history.frames) == 7 and history.lookup("depth", "color", 0) is not None
    assert history.lookup("map", "base", 20 * SECOND) is None
    assert history.lookup("map", "base", 45 * SECOND)[0, 3] == 45
