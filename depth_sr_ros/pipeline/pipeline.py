"""The way of one frame."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import torch
from torch import Tensor

from depth_sr_ros import kernels
from depth_sr_ros.config import Settings
from depth_sr_ros.errors import CalibrationError, SettingsError
from depth_sr_ros.frame import OUTPUTS, Frame, Result
from depth_sr_ros.geometry import clouds, lens
from depth_sr_ros.geometry.camera import IDENTITY, Camera, Rig
from depth_sr_ros.geometry.registration import Registration, fill_small_holes
from depth_sr_ros.pipeline import masking, preview
from depth_sr_ros.pipeline.guide import Rectifier
from depth_sr_ros.pipeline.temporal import TemporalFilter
from depth_sr_ros.runtime import transfer
from depth_sr_ros.upsampler import Upsampler, checked_depth, checked_rgb


class Pipeline:
    """Registers, upsamples and masks frames. Its settings are fixed, and one thread calls it."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()
        self.upsampler = Upsampler.load(self.settings.model, self.settings.device, self.settings.threads)
        self._rig: Rig | None = None

    def warm_up(self, rig: Rig | None = None) -> None:
        """Build the tables and kernels for `rig`, or for a small one, so that the first frame is not late."""
        camera = Camera(64, 48, 50, 50, 31.5, 23.5)
        rig = rig or Rig(camera.resized(16, 12), camera, IDENTITY)
        rgb = rig.color and np.zeros((*rig.color.shape, 3), np.uint8)
        self.process(Frame(np.ones(rig.depth.shape, np.float32), rgb, rig), {"depth_m"})
        self._temporal = TemporalFilter()

    def _adopt(self, rig: Rig) -> None:
        device = self.upsampler.device
        self._rig = None
        view = self._view = rig.view(self.settings.output_width)
        self._register = Registration(rig, view, device)
        self._measured_cloud = clouds.MeasuredCloud(rig, view, device)
        self._rectify = rig.color and Rectifier(rig.color, view)
        self._to_z = torch.from_numpy(np.nan_to_num(1 / np.linalg.norm(lens.rays(rig.depth), axis=-1))).to(device)
        self._temporal = TemporalFilter()
        self._rig = rig

    def _clean(self, depth_m: Tensor) -> Tensor:
        depth_m = depth_m.nan_to_num(0, 0, 0).clamp_(min=0)
        if self.settings.depth_radial:
            depth_m *= self._to_z
        if self.settings.depth_min or self.settings.depth_max:
            depth_m *= (depth_m >= self.settings.depth_min) & (depth_m <= (self.settings.depth_max or torch.inf))
        return depth_m

    @torch.inference_mode()
    def process(self, frame: Frame, outputs: Collection[str] = OUTPUTS) -> Result:
        """Compute the named fields of a `Result`, and no others."""
        outputs, settings = set(outputs), self.settings
        if outputs - OUTPUTS:
            raise SettingsError(f"there is no output {min(outputs - OUTPUTS)!r}; choose from {sorted(OUTPUTS)}")
        depth_m, rgb = checked_depth(frame.depth_m), None if frame.rgb is None else checked_rgb(frame.rgb)
        for image, camera in ((depth_m, frame.rig.depth), (rgb, frame.rig.color)):
            if image is not None and (camera is None or image.shape[:2] != camera.shape):
                raise CalibrationError("an image does not fit its calibration")
        if frame.rig != self._rig:
            self._adopt(frame.rig)
        view = self._view
        rgb = self._rectify(rgb) if self._rectify and rgb is not None else None
        raw_m, *guides = transfer.upload([depth_m] if rgb is None else [depth_m, rgb], self.upsampler.device)
        guide = guides[0] if guides else None
        raw_m = self._clean(raw_m)
        measured = self._register(
            fill_small_holes(raw_m[None, None]) if settings.mask_fill_holes else raw_m[None, None]
        )
        prediction = self.upsampler.predict(measured.depth_m, None if guide is None else guide[None], view.shape)
        sharp_m, confidence, overruled = masking.mask(prediction, measured, settings.mask_confidence)
        before = kernels.nearest(measured.depth_m.masked_fill(measured.depth_m == 0, torch.nan), view.shape)[0, 0]
        found = {"depth_m": sharp_m[0, 0], "confidence": confidence[0, 0], "input_depth_m": before}
        if "cloud" in outputs:
            side = clouds.block_side(view, settings.cloud_max_points, settings.cloud_stride)
            found["cloud"] = clouds.organised(sharp_m[0, 0], guide, view, side)
        if "input_cloud" in outputs:
            found["input_cloud"] = self._measured_cloud(raw_m)
        arrays = dict(zip(found, transfer.download(list(found.values())), strict=True))
        if "preview" in outputs:
            arrays["preview"] = preview.before_and_after(arrays["input_depth_m"], arrays["depth_m"])
        arrays["rgb"] = rgb
        guided = rgb is not None and self.upsampler.uses_guide
        return Result(view, frame.stamp_ns, guided, **{name: arrays[name] for name in outputs})
