"""RVL, the run-length depth codec of compressedDepth (Wilson, "Fast Lossless Depth Image Compression", 2017).

The stream is numbers of three bits a nibble. They repeat: a count of zero pixels, a count of other pixels,
and for each of those its zigzag-coded step from the one before.
"""

from __future__ import annotations

import numpy as np

from depth_sr_ros.errors import InputError

_MOST_NIBBLES = 9  # of one number: 27 bits hold any count of pixels within the limits
_MOST_BYTES_A_PIXEL = 4  # two counts of one nibble and a step of six


def decode_rvl(payload: np.ndarray, width: int, height: int) -> np.ndarray:
    """uint16, height x width, from the bytes that follow the size."""
    pixels = width * height
    numbers = _numbers(payload[: _MOST_BYTES_A_PIXEL * pixels + 8])
    starts, end = _run_starts(numbers)
    runs = np.stack([numbers[starts], numbers[starts + 1]], 1).ravel()
    if end > len(numbers) or runs.sum(dtype=np.int64) != pixels:
        raise _damaged()
    is_step = np.ones(end, bool)
    is_step[starts] = is_step[starts + 1] = False
    zigzag = numbers[:end][is_step]
    steps = ((zigzag >> 1) ^ -(zigzag & 1)).astype(np.uint16)
    image = np.zeros(pixels, np.uint16)
    image[np.repeat(np.tile([False, True], len(starts)), runs)] = np.cumsum(steps, dtype=np.uint16)
    return image.reshape(height, width)


def _damaged() -> InputError:
    return InputError("the RVL data is damaged or cut short; check the link or the recording")


def _numbers(payload: np.ndarray) -> np.ndarray:
    # Words are little-endian and read from their top nibble down.
    octets = payload[: len(payload) // 4 * 4].view("<u4").byteswap().view(np.uint8)
    nibbles = np.empty(2 * len(octets) + 1, np.uint8)
    nibbles[0], nibbles[1::2], nibbles[2::2] = 0, octets >> 4, octets & 15
    before_last = np.flatnonzero(nibbles[1:] < 8)
    numbers = nibbles[1:][before_last].astype(np.int32)
    # A number's last nibble holds its highest bits. Walk back through the ever fewer that are longer.
    longer = np.flatnonzero(nibbles[before_last] >= 8)
    position = before_last[longer]
    for _ in range(_MOST_NIBBLES - 1):
        numbers[longer] = numbers[longer] << 3 | nibbles[position] & 7
        more = np.flatnonzero(nibbles[position - 1] >= 8)
        longer, position = longer[more], position[more] - 1
    if len(longer):
        raise _damaged()
    return numbers


def _run_starts(numbers: np.ndarray) -> tuple[np.ndarray, int]:
    """Where each pair of counts stands, and where the last run ends. The padding reads as empty runs."""
    view, last = numbers.data, len(numbers) - 1
    starts, at = [], 0
    while at < last:
        starts.append(at)
        at += 2 + view[at + 1]
    return np.array(starts, np.intp), at
