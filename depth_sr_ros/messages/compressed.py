"""CompressedImage messages of the `compressed` and `compressedDepth` transports."""

from __future__ import annotations

import struct
from typing import Any

import cv2
import numpy as np

from depth_sr_ros.errors import InputError
from depth_sr_ros.messages.rvl import decode_rvl

_DEPTH_HEADER = struct.Struct("<iff")  # a format that is always 0, and the terms of z = a / (count - b)
_JPEG_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def original_encoding(message: Any) -> str:
    """The encoding before compression; empty in the old style of format, which names only the codec."""
    encoding, semicolon, _ = message.format.partition(";")
    return encoding.strip() if semicolon else ""


def is_jpeg(message: Any) -> bool:
    return bytes(_payload(message)[:2]) == b"\xff\xd8"


def declared_size(message: Any) -> tuple[int, int]:
    """(width, height) from the file's header, with nothing decoded."""
    data = _payload(message).data
    try:
        if _is_rvl(message):
            return struct.unpack_from("<II", data)
        if data[:4] == b"\x89PNG":
            return struct.unpack_from(">II", data, 16)
        if data[:2] == b"\xff\xd8":
            return _jpeg_size(data)
        if bytes(data[:4]) in (b"II*\0", b"MM\0*"):
            return _tiff_size(data)
    except (struct.error, KeyError):
        raise _damaged(message) from None
    raise InputError(f"the {message.format!r:.60} image is not JPEG, PNG, TIFF or RVL; use the raw topic")


def decompress(message: Any, size: tuple[int, int]) -> np.ndarray:
    """The stored image, colour as BGR or BGRA. `size` is the declared size, which the caller has checked."""
    payload = _payload(message)
    try:
        image = decode_rvl(payload[8:], *size) if _is_rvl(message) else cv2.imdecode(payload, cv2.IMREAD_UNCHANGED)
    except cv2.error:
        image = None
    if image is None or image.shape[1::-1] != size:
        raise _damaged(message)
    if "compressedDepth" in message.format and original_encoding(message) == "32FC1":
        _, a, b = _DEPTH_HEADER.unpack_from(np.frombuffer(message.data, np.uint8).data)
        with np.errstate(all="ignore"):
            return np.where(image > 0, a / (image.astype(np.float32) - b), np.nan).astype(np.float32, copy=False)
    if image.ndim == 3 and "compressed rgb" in message.format:
        return cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    return image


def _payload(message: Any) -> np.ndarray:
    return np.frombuffer(message.data, np.uint8)[_DEPTH_HEADER.size if "compressedDepth" in message.format else 0 :]


def _is_rvl(message: Any) -> bool:
    return "compressedDepth rvl" in message.format


def _damaged(message: Any) -> InputError:
    return InputError(f"the {message.format!r:.60} image is damaged or cut short; check the link or the recording")


def _jpeg_size(data: memoryview) -> tuple[int, int]:
    at = 2
    for _ in range(1000):
        lead, marker, length = struct.unpack_from(">BBH", data, at)
        if lead != 0xFF:
            break
        if marker in _JPEG_FRAME_MARKERS:
            height, width = struct.unpack_from(">HH", data, at + 5)
            return width, height
        at += 1 if marker == 0xFF else 2 + length
    raise struct.error


def _tiff_size(data: memoryview) -> tuple[int, int]:
    order = "<" if data[:2] == b"II" else ">"
    (directory,) = struct.unpack_from(order + "I", data, 4)
    (count,) = struct.unpack_from(order + "H", data, directory)
    sides: dict[int, int] = {}
    for entry in range(directory + 2, directory + 2 + 12 * count, 12):
        tag, kind = struct.unpack_from(order + "HH", data, entry)
        sides.setdefault(tag, struct.unpack_from(order + ("H" if kind == 3 else "I"), data, entry + 8)[0])
    return sides[256], sides[257]
