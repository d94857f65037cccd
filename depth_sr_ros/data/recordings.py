"""Opening a recording of any kind."""

from __future__ import annotations

from pathlib import Path

from depth_sr_ros.data.bags import Bag, bag_files
from depth_sr_ros.data.image_recordings import folder_recording, generated_recording, image_files
from depth_sr_ros.data.recording import Recording
from depth_sr_ros.errors import InputError

__all__ = ["Recording", "generated_recording", "open_recording"]


def open_recording(path: str | Path) -> Recording:
    """A bag's folder, one of its files, a ROS 1 bag, or a folder of images."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist; give a bag or a folder of images")
    if path.name == "metadata.yaml":
        path = path.parent
    if not path.is_dir() or (path / "metadata.yaml").exists() or bag_files(path):
        return Bag(path)
    if image_files(path, "depth") or image_files(path, "ir"):
        return folder_recording(path)
    raise InputError(
        f"{path} holds neither a bag nor images; a folder needs depth.png and color.png, or depth/ and color/"
    )
