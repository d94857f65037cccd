"""The way of one frame."""

from __future__ import annotations

import logging
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from depth_sr_ros.errors import CalibrationError, SettingsError
from depth_sr_ros.frame import ON_REQUEST, OUTPUTS, Frame, Result
from depth_sr_ros.geometry import clouds
from depth_sr_ros.geometry.camera import Camera, Rig
from depth_sr_ros.pipeline import inference
from depth_sr_ros.pipeline.cleaning import usable_infrared
from depth_sr_ros.pipeline.fusion import Fusion, Moment, on_grid
from depth_sr_ros.pipeline.guide import Rectifier
from depth_sr_ros.pipeline.misalignment import Misalignment
from depth_sr_ros.pipeline.preview import before_and_after
from depth_sr_ros.pipeline.stages import Lap, Stages
from depth_sr_ros.runtime import transfer
from depth_sr_ros.runtime.baselines import Baseline
from depth_sr_ros.runtime.replay import Replay
from depth_sr_ros.settings.parameters import Settings
from depth_sr_ros.upsampler import Upsampler, checked_depth, checked_rgb

_log = logging.getLogger(__name__)
_FILLED = frozenset({"filled_m", "inferred", "filled_cloud"})


def _untimed(stage: str) -> None:
    pass


def _require_fit(name: str, image: np.ndarray, camera: Camera | None) -> None:
    if camera is None:
        raise CalibrationError(f"the rig has no {name} camera; add one, or leave the image out")
    if image.shape[:2] != camera.shape:
        raise CalibrationError(
            f"the {name} image is {image.shape[1]}x{image.shape[0]}, but its calibration is for "
            f"{camera.width}x{camera.height}; use the calibration of this camera mode"
        )


@dataclass
class _Memory:
    """All that one frame leaves to the next. It holds for two cameras, wherever those stand."""

    cameras: tuple[Camera, Camera | None] | None = None
    misalignment: Misalignment = field(default_factory=Misalignment)
    fusion: Fusion = field(default_factory=Fusion)
    recollection: inference.Recollection = field(default_factory=inference.Recollection)
    model_state: Any = None
    stamp_ns: int = 0


class Pipeline:
    """Registers, upsamples and masks frames. Its settings are fixed, and one thread calls it.

    An `upsampler` takes the place of the settings' model, device and threads.
    """

    def __init__(self, settings: Settings | None = None, upsampler: Upsampler | None = None) -> None:
        self.settings = settings or Settings()
        self.upsampler = upsampler or Upsampler.load(self.settings.model, self.settings.device, self.settings.threads)
        self._stages: Stages | None = None
        self._rectifier: Rectifier | None = None
        self._replay, self._memory = Replay(), _Memory()
        self._warned: set[str] = set()

    @property
    def _compiling(self) -> bool:
        """Whether the present frame, or else the last, waits for `compile`."""
        return self._replay.compiling

    def continue_from(self, earlier: Pipeline) -> None:
        """Take over what `earlier` has learned from its frames, as far as the change of settings leaves it true."""
        self._memory = earlier._memory
        if (self.settings.model, self.settings.output_width) != (earlier.settings.model, earlier.settings.output_width):
            self._memory.model_state = None
        if not self.settings.temporal_enabled:
            self._memory.fusion = Fusion()

    def warm_up(self, rig: Rig | None = None) -> None:
        """Build the tables for `rig`, or compile and load every stage on a small image, so that no frame is late."""
        memory, self._memory = self._memory, _Memory()
        if rig is None:
            self.upsampler.warm_up()
            _compile_stages(self.settings.temporal_enabled)
        else:
            rgb = None if rig.color is None else np.zeros((*rig.color.shape, 3), np.uint8)
            self.process(Frame(np.ones(rig.depth.shape, np.float32), rgb, rig), {"depth_m"})
        self._memory = memory

    def process(self, frame: Frame, outputs: Collection[str] = OUTPUTS) -> Result:
        """Compute the named fields of a `Result`, and no others."""
        return self._process(frame, outputs, _untimed)

    @torch.inference_mode()
    def _process(self, frame: Frame, outputs: Collection[str], lap: Lap) -> Result:
        asked = frozenset(outputs)
        if unknown := asked - OUTPUTS - ON_REQUEST:
            raise SettingsError(f"there is no output {min(unknown)!r}; choose from {sorted(OUTPUTS | ON_REQUEST)}")
        stages = self._stages_for(frame)
        images, warnings = self._inputs(frame, stages)
        rgb, shift_px = images.get("guide"), self._memory.misalignment.shift_px
        lap("rectify")

        needed = asked | {"depth_m", "input_depth_m"} if "preview" in asked else asked
        arrays = self._on_device(
            frame, stages, needed | {"depth_m", "raw_m"} if asked & _FILLED else needed, images, lap
        )
        if asked & _FILLED:
            arrays |= self._fill(frame, stages, arrays, rgb, "filled_cloud" in asked)
            lap("fill")
        if self.upsampler.wants_alignment and rgb is not None and "registered_m" in arrays:
            self._memory.misalignment.observe(arrays["registered_m"], rgb, frame.stamp_ns)
        if "outside" in arrays:
            arrays |= clouds.unorganised(arrays["cloud"], arrays["outside"], arrays.get("cloud_normals"))
        if "preview" in asked:
            arrays["preview"] = before_and_after(arrays["input_depth_m"], arrays["depth_m"], stages.view)
        if "rgb" in asked and rgb is not None:
            arrays["rgb"] = rgb.copy() if np.may_share_memory(rgb, frame.rgb) else rgb
        return Result(
            stages.view,
            frame.stamp_ns,
            guided=rgb is not None and self.upsampler.uses_guide,
            overruled_pixels=int(arrays["overruled"][0]) if "overruled" in arrays else 0,
            misalignment_px=(float(shift_px[0]), float(shift_px[1])),
            restarts=self._memory.fusion.restarts,
            warnings=warnings,
            **{name: arrays.get(name) for name in asked},
        )

    def _stages_for(self, frame: Frame) -> Stages:
        cameras, memory = (frame.rig.depth, frame.rig.color), self._memory
        if self._stages is None or self._stages.cameras != cameras:
            self._stages, self._replay = Stages(self.settings, self.upsampler, frame.rig), Replay(self.settings.compile)
            self._rectifier = Rectifier(frame.rig.color, self._stages.view) if frame.rig.color else None
        if memory.cameras != cameras:
            memory.fusion.restart()
            self._memory = _Memory(cameras, fusion=memory.fusion)
        elif frame.stamp_ns < memory.stamp_ns:
            memory.model_state = None
        self._memory.stamp_ns = frame.stamp_ns
        return self._stages

    def _inputs(self, frame: Frame, stages: Stages) -> tuple[dict[str, np.ndarray], tuple[str, ...]]:
        """What `Stages` takes, still on the host, and what had to be left out."""
        rig, depth_m, problem = frame.rig, checked_depth(frame.depth_m), ""
        _require_fit("depth", depth_m, rig.depth)
        images = {"depth_m": self.upsampler.prefilter(depth_m) if self.upsampler.prefilter else depth_m}
        images["depth_to_color"], shift_px = rig.matrix.astype(np.float32), self._memory.misalignment.shift_px
        if shift_px.any() or not stages.register.is_aligned(rig):
            images["placement"] = stages.register.placement(rig, tuple(shift_px))
        if frame.rgb is not None:
            _require_fit("colour", rgb := checked_rgb(frame.rgb), rig.color)
            assert self._rectifier
            images["guide"] = self._rectifier(rgb)
        if frame.infrared is not None and self.upsampler.uses_infrared:
            infrared, problem = usable_infrared(frame.infrared, depth_m.shape)
            if infrared is not None:
                images["infrared"] = infrared
            elif problem not in self._warned:
                self._warned.add(problem)
                _log.warning("%s", problem)
        return images, (problem,) if problem else ()

    def _on_device(
        self, frame: Frame, stages: Stages, needed: frozenset[str], images: dict[str, np.ndarray], lap: Lap
    ) -> dict[str, np.ndarray]:
        memory, tensors = self._memory, transfer.upload(list(images.values()), self.upsampler.device)
        moment = Moment(images.get("guide"), stages.view, frame.stamp_ns, frame.view_to_fixed)
        fuse = (memory.fusion, moment) if self.settings.temporal_enabled else None

        def work(*uploaded: Tensor) -> dict[str, Tensor]:
            found, memory.model_state = stages(
                needed, dict(zip(images, uploaded, strict=True)), lap, fuse, memory.model_state
            )
            return found

        recordable = self.upsampler.replayable and not fuse and memory.model_state is None and lap is _untimed
        found = self._replay((needed, tuple(images)), work, tensors) if recordable else work(*tensors)
        return dict(zip(found, transfer.download(list(found.values())), strict=True))

    def _fill(
        self, frame: Frame, stages: Stages, arrays: dict[str, np.ndarray], rgb: np.ndarray | None, with_cloud: bool
    ) -> dict[str, np.ndarray]:
        memory, register, depth_m = self._memory, stages.register, arrays["depth_m"]
        known_m, motion = inference.lattice_of(depth_m), memory.fusion.motion
        to_present = (
            None if motion is None else on_grid(np.linalg.inv(motion), stages.view.resized(*known_m.shape[::-1]))
        )
        placement = register.placement(frame.rig, tuple(memory.misalignment.shift_px))
        sight = inference.Sight(arrays["raw_m"], *register.on_host, placement, register.grid.shape)
        filled_m = inference.infer(depth_m, rgb, known_m, memory.recollection.recall(known_m, to_present), sight)
        found = {"filled_m": filled_m, "inferred": np.isnan(depth_m) & (filled_m > 0)}
        if with_cloud:
            colors = None if rgb is None else transfer.as_tensor(rgb)
            found["filled_cloud"] = clouds.organised(
                torch.from_numpy(filled_m), colors, stages.view, stages.block_side
            )[0].numpy()
        return found


def _compile_stages(temporal: bool) -> None:
    """Two small frames through every stage but the model."""
    camera, beside = Camera(16, 16, 16, 16, 7.5, 7.5), np.eye(4)
    beside[0, 3] = 0.01
    settings = Settings(model="bicubic", device="cpu", temporal_enabled=temporal)
    pipeline, rig = Pipeline(settings, Upsampler(Baseline("bicubic"))), Rig(camera, camera, tuple(beside.ravel()))
    for stamp_ns in (1, 2):
        frame = Frame(np.ones(camera.shape, np.float32), np.zeros((*camera.shape, 3), np.uint8), rig, stamp_ns)
        pipeline._process(frame, {"cloud", *ON_REQUEST}, _untimed)
