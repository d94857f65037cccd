"""A moving box, with colour too slow to guide most frames."""

import numpy as np
from support.camera_messages import capture_fields, feed, without
from support.scenes import box_scene, make_rig

from depth_sr_ros import Pipeline, Settings
from depth_sr_ros.messages import Assembler

PERIOD_NS = 33_333_333
RIG = make_rig((80, 60), (320, 240))


def test_with_colour_at_5_hz_depth_keeps_its_rate_and_is_no_worse_than_bicubic():
    assembler, pairs, truths_m = Assembler(Settings()), [], []
    for index in range(12):
        frame, truth_m = box_scene(RIG, box_x_m=0.5 * index / 30 - 0.1, noise=0.005, seed=index)
        capture = capture_fields(frame, index * PERIOD_NS)
        pairs += feed(assembler, without(capture, "color") if index % 6 else capture, index * PERIOD_NS)
        truths_m.append(truth_m)
    pairs += assembler.flush()
    assert [pair.color is not None for pair in pairs] == [index % 6 == 0 for index in range(12)]

    def errors_m(model):
        pipeline = Pipeline(Settings(model=model, device="cpu"))
        return np.abs(np.array([pipeline.process(pair.decode(), {"depth_m"}).depth_m for pair in pairs]) - truths_m)

    fast, bicubic = errors_m("fast"), errors_m("bicubic")
    common = np.isfinite(fast + bicubic)
    print(f"MAE {fast[common].mean():.4f} m against bicubic's {bicubic[common].mean():.4f} m on {common.mean():.1%}")
    assert np.isfinite(fast).mean() > np.isfinite(bicubic).mean() - 0.02
    assert fast[common].mean() <= bicubic[common].mean()
