"""From a model's name or path to the runner that suits the device."""

from __future__ import annotations

from depth_sr_ros.runtime import baselines, devices
from depth_sr_ros.runtime.base import Runner
from depth_sr_ros.runtime.torch_runner import TorchRunner


def load_runner(model: str, device_name: str, threads: int) -> Runner:
    device = devices.choose_device(device_name)
    devices.use_threads(threads)
    if model in baselines.NAMES:
        return baselines.Baseline(model)
    from depth_sr_ros.models.catalogue import load_model

    return TorchRunner(load_model(model), device)
