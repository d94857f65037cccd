"""The fields that `messages` encodes, as rclpy messages."""

from __future__ import annotations

from typing import Any

import numpy as np
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2, PointField

from depth_sr_ros.messages.fields import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, POINT_CLOUD, Fields

MESSAGE_TYPES = {IMAGE: Image, COMPRESSED_IMAGE: CompressedImage, CAMERA_INFO: CameraInfo, POINT_CLOUD: PointCloud2}


def to_message(type_name: str, fields: Fields) -> Any:
    """A message of one of MESSAGE_TYPES."""
    return _filled(MESSAGE_TYPES[type_name](), fields)


def _filled(message: Any, fields: Fields) -> Any:
    for name, value in fields.items():
        if name in ("data", "d"):
            # One copy. Assigning would check each element in Python, which takes 0.1 s and more for an image.
            getattr(message, name).frombytes(np.ascontiguousarray(value).view(np.uint8).data)
        elif name == "fields":
            message.fields = [PointField(**field) for field in value]
        elif isinstance(value, dict):
            _filled(getattr(message, name), value)
        else:
            setattr(message, name, value)
    return message
