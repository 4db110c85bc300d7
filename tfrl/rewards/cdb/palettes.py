"""Sums over the pixels of each colour. Stacks are uint8 [B, H, W, frames, C], and a palette keeps `bits` of a channel.

The kernels take the channels' weights as a tuple, whose length the compiler knows.
"""

import numpy as np

from tfrl.runtime.kernels import entry_point, kernel


def pooled_brightness(stacks: np.ndarray, bits: int, brightness: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """Σₓ brightness[colour of pixel (y, x)] · pool[x], as [B, frames, H, J], where `pool` is [W, J]."""
    count, height, _, frames, channels = stacks.shape
    lines = np.zeros((count, frames, height, pool.shape[1]), np.float32)
    _pool(stacks, 8 - bits, channel_weights(channels, bits), brightness, pool, lines)
    return lines


def color_moments(stacks: np.ndarray, bits: int) -> np.ndarray:
    """For each colour in each stack's newest frame, its pixels' count and summed rows and columns, [B, colours, 3]."""
    channels = stacks.shape[-1]
    moments = np.zeros((len(stacks), 2 ** (bits * channels), 3), np.int32)
    _count(stacks, 8 - bits, channel_weights(channels, bits), moments)
    return moments


def channel_weights(channels: int, bits: int) -> tuple[int, ...]:
    """A colour's number is the sum of its channels' levels times these."""
    return tuple(2 ** (bits * place) for place in range(channels))


@kernel
def _color(line: np.ndarray, x: int, frame: int, shift: int, weights: tuple[int, ...]) -> np.uint64:
    number = 0
    for channel in range(len(weights)):
        number += (line[np.uint64(x), np.uint64(frame), np.uint64(channel)] >> shift) * weights[channel]
    return np.uint64(number)


@entry_point
def _pool(
    stacks: np.ndarray,
    shift: int,
    weights: tuple[int, ...],
    brightness: np.ndarray,
    pool: np.ndarray,
    lines: np.ndarray,
) -> None:
    count, height, width, frames, _ = stacks.shape
    for stack in range(count):
        for y in range(height):
            line = stacks[stack, y]
            for frame in range(frames):
                for x in range(width):
                    shown = brightness[_color(line, x, frame, shift, weights)]
                    if shown:
                        for cell in range(pool.shape[1]):
                            lines[stack, frame, y, cell] += shown * pool[x, cell]


@entry_point
def _count(stacks: np.ndarray, shift: int, weights: tuple[int, ...], moments: np.ndarray) -> None:
    count, height, width, frames, _ = stacks.shape
    for stack in range(count):
        for y in range(height):
            for x in range(width):
                color = _color(stacks[stack, y], x, frames - 1, shift, weights)
                moments[stack, color, 0] += 1
                moments[stack, color, 1] += y
                moments[stack, color, 2] += x
