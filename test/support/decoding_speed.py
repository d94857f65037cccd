"""A benchmark, not a test: `cd test && python -m support.decoding_speed` times each decoder on one thread."""

import time

import cv2
import numpy as np
from support.camera_messages import compressed_depth, image, millimetres
from support.scenes import box_scene, make_rig

from depth_sr_ros.messages.images import decode_depth


def main():
    cv2.setNumThreads(1)
    counts = millimetres(box_scene(make_rig((640, 576), (16, 12)), noise=0.005)[0].depth_m)
    counts[np.random.default_rng(0).random(counts.shape) < 0.05] = 0  # scattered holes are RVL's hard case
    messages = {"raw": image(counts, "16UC1"), **{codec: compressed_depth(counts, codec) for codec in ("png", "rvl")}}
    for name, message in messages.items():
        times_ms = []
        for _ in range(40):
            start = time.thread_time()
            decode_depth(message)
            times_ms.append(1e3 * (time.thread_time() - start))
        print(f"640x576 {name}: median {np.median(times_ms):.1f} ms of CPU time")


if __name__ == "__main__":
    main()
