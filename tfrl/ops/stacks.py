"""Stacks of uint8 frames, [B, H, W, depth·C], with the oldest frame first.

A frame's pixels lie scattered through its stack, and NumPy copies such short runs slowly. The kernels here take a pixel
as one record, whose size the compiler then knows.
"""

import functools

import numpy as np

from tfrl.runtime.buffers import aligned_empty
from tfrl.runtime.kernels import entry_point


def push_frames(stacks: np.ndarray, frames: np.ndarray) -> None:
    """Drops the oldest frame of each of some contiguous stacks, and makes `frames` the newest."""
    channels, memory = frames.shape[-1], stacks.data.cast("B")
    memory[:-channels] = memory[channels:]
    _set_newest(_pixels(stacks, channels), _pixels(np.ascontiguousarray(frames), channels))


def newest_frames(stacks: np.ndarray, channels: int) -> np.ndarray:
    """A contiguous copy of the last so many channels."""
    frames = aligned_empty((*stacks.shape[:3], channels), np.uint8)
    _get_newest(_pixels(np.ascontiguousarray(stacks), channels), _pixels(frames, channels))
    return frames


class FrameTable:
    """Reads like an array of stacks, but stores each frame once. Rows that are never written take no memory."""

    def __init__(self, frames: np.ndarray, places: np.ndarray) -> None:
        self._frames = frames  # [F, H, W, C]
        self._places = places  # [rows, depth], each stack's frames
        self._used = 0

    @classmethod
    def allocate(cls, rows: int, shape: tuple[int, ...], depth: int) -> "FrameTable":
        frames = np.empty((rows * depth, *shape[:2], shape[2] // depth), np.uint8)
        return cls(frames, np.zeros((rows, depth), np.int64))

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        return gather_stacks(self._frames, self._places[rows])

    def unstacked(self) -> tuple[np.ndarray, np.ndarray]:
        """The frames in use, and the places of each row's."""
        return self._frames[: self._places.max() + 1], self._places

    def head(self, rows: int) -> "FrameTable":
        """The first rows, without a copy."""
        return FrameTable(self._frames, self._places[:rows])

    def write(self, rows: np.ndarray, stacks: np.ndarray, parents: np.ndarray) -> None:
        """Each stack follows the one in its parent row by one frame, or, where the parent is −1, stands alone."""
        channels = self._frames.shape[-1]
        pixels = _pixels(np.ascontiguousarray(stacks), channels)
        self._used = _store(pixels, rows, parents, _pixels(self._frames, channels), self._places, self._used)


def gather_stacks(frames: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Makes B stacks from [F, H, W, C] frames, given the places of each stack's frames, [B, depth]."""
    height, width, channels = frames.shape[1:]
    stacks = aligned_empty((len(places), height, width, places.shape[1] * channels), np.uint8)
    if len(places):
        _gather(_pixels(frames, channels), np.ascontiguousarray(places), _pixels(stacks, channels))
    return stacks


def _pixels(stacks: np.ndarray, channels: int) -> np.ndarray:
    """[B, H·W, depth] records, which share the stacks' memory."""
    return stacks.reshape(len(stacks), -1, stacks.shape[-1]).view(pixel_type(channels))


@functools.cache
def pixel_type(channels: int) -> np.dtype:
    return np.dtype([("channels", np.uint8, (channels,))])


@entry_point
def _set_newest(stacks: np.ndarray, frames: np.ndarray) -> None:
    count, pixels, depth = stacks.shape
    for stack in range(count):
        for pixel in range(pixels):
            stacks[stack, pixel, depth - 1] = frames[stack, pixel, 0]


@entry_point
def _get_newest(stacks: np.ndarray, frames: np.ndarray) -> None:
    count, pixels, depth = stacks.shape
    for stack in range(count):
        for pixel in range(pixels):
            frames[stack, pixel, 0] = stacks[stack, pixel, depth - 1]


@entry_point
def _store(
    stacks: np.ndarray, rows: np.ndarray, parents: np.ndarray, frames: np.ndarray, places: np.ndarray, used: int
) -> int:
    count, pixels, depth = stacks.shape
    for stack in range(count):
        for age in range(depth):
            if parents[stack] >= 0 and age < depth - 1:
                places[rows[stack], age] = places[parents[stack], age + 1]
                continue
            for pixel in range(pixels):
                frames[used, pixel, 0] = stacks[stack, pixel, age]
            places[rows[stack], age] = used
            used += 1
    return used


@entry_point
def _gather(frames: np.ndarray, places: np.ndarray, stacks: np.ndarray) -> None:
    count, pixels, depth = stacks.shape
    for stack in range(count):
        for age in range(depth):
            frame = frames[places[stack, age]]
            for pixel in range(pixels):
                stacks[stack, pixel, age] = frame[pixel, 0]
