"""Occupancy maps: small pictures of where an image has the colours that a gate lets through."""

import math
from collections.abc import Sequence

import numpy as np

from tfrl.core.data import Table
from tfrl.core.errors import InputError
from tfrl.nets.inputs import ImageInput, SourceShape
from tfrl.nets.observations import Arrays, ObservationReader
from tfrl.rewards.cdb.palettes import channel_weights, pooled_brightness
from tfrl.runtime.backend import tf

PALETTE_BITS = 12  # shared by a frame's channels: 16 levels each of red, green and blue, or all 256 of grey
MAP_SIZE = 12
BLUR = 2.0  # cells that a pixel reaches on either side, so that distances between maps grow smoothly with a move
GAIN = 8.0  # a body fills few cells of a map, which would leave a network's inputs small
MOTION_GAIN = 4.0


class ForegroundInput:
    """Turns each frame of a stack into one channel of a map. `openness` says how brightly each colour is drawn."""

    is_image = True

    def __init__(self, image: ImageInput) -> None:
        height, width, channels = *image.raw_shape[:2], image.raw_shape[2] // image.stack
        if image.space.dtype != np.uint8 or channels > 4:
            raise InputError(
                f"curiosity cdb tells things apart by colour, so it needs frames of uint8 with at most 4 channels, "
                f"not {image.space.dtype} with {channels}"
            )
        self.bits = min(8, PALETTE_BITS // channels)
        self._pool_rows, self._pool_columns = _tent_weights(height), GAIN * _tent_weights(width).T.copy()
        self.shape = (len(self._pool_rows), self._pool_columns.shape[1], image.stack)
        self.openness = np.zeros(2 ** (self.bits * channels), np.float32)
        self.frame_shape = height, width, channels

    def stacks(self, images: np.ndarray) -> np.ndarray:
        """[B, H, W, frames, C]."""
        height, width, channels = self.frame_shape
        return images.reshape(-1, height, width, self.shape[-1], channels)

    def draw(self, images: np.ndarray) -> np.ndarray:
        return self.draw_frames(self.stacks(images))

    def draw_frames(self, stacks: np.ndarray) -> np.ndarray:
        """From [B, H, W, frames, C], for any number of frames."""
        lines = pooled_brightness(stacks, self.bits, self.openness, self._pool_columns)
        return np.ascontiguousarray((self._pool_rows @ lines).transpose(0, 2, 3, 1))

    def draw_in_graph(self, images: tf.Tensor) -> tf.Tensor:
        """The same for an exported policy, ten times slower, with the gate as it stands now."""
        height, width, channels = self.frame_shape
        stacks = tf.cast(tf.reshape(images, [-1, height, width, self.shape[-1], channels]), tf.int32)
        colors = tf.reduce_sum(stacks // 2 ** (8 - self.bits) * channel_weights(channels, self.bits), axis=-1)
        frames = tf.transpose(tf.gather(self.openness, colors), [0, 3, 1, 2])  # einsum crashes LiteRT's converter
        return tf.transpose(tf.matmul(self._pool_rows, tf.matmul(frames, self._pool_columns)), [0, 2, 3, 1])


class ForegroundReader:
    """Reads observations as another reader does, but shows images as maps. Vectors pass whole."""

    def __init__(self, reader: ObservationReader) -> None:
        self.inputs = [ForegroundInput(each) if isinstance(each, ImageInput) else each for each in reader.inputs]
        self.has_images, self._reader = reader.has_images, reader

    def arrays(self, observations: np.ndarray) -> Arrays:
        pairs = zip(self.inputs, self._reader.parts(observations), strict=True)
        return tuple(each.draw(part) if isinstance(each, ForegroundInput) else part for each, part in pairs)

    def arrays_in_graph(self, parts: Sequence[tf.Tensor]) -> Sequence[tf.Tensor]:
        pairs = zip(self.inputs, parts, strict=True)
        return [each.draw_in_graph(part) if isinstance(each, ForegroundInput) else part for each, part in pairs]

    def __call__(self, arrays: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        pairs = zip(self.inputs, arrays, strict=True)
        return [array if isinstance(each, ForegroundInput) else each(array) for each, array in pairs]


class MotionReader:
    """Maps for a policy, as vectors: the newest frame, and the amplified changes from each frame to the next.

    Slow motion leaves blurred frames almost equal, and a policy is slow to find such small differences for itself.
    """

    has_images = False

    def __init__(self, maps: ForegroundReader) -> None:
        self._maps, self.arrays, self.arrays_in_graph = maps, maps.arrays, maps.arrays_in_graph
        self.inputs = [SourceShape((math.prod(each.shape),), is_image=False) for each in maps.inputs]

    def take(self, table: Table, rows: np.ndarray, shifts: np.ndarray | None = None) -> Arrays:
        return self.arrays(table[rows])

    def __call__(self, arrays: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        pairs = zip(self._maps.inputs, self._maps(arrays), strict=True)
        return [_newest_and_changes(part) if source.is_image else part for source, part in pairs]


def _newest_and_changes(maps: tf.Tensor) -> tf.Tensor:
    changes = MOTION_GAIN * (maps[..., 1:] - maps[..., :-1])
    return tf.reshape(tf.concat([maps[..., -1:], changes], axis=-1) / 2, [-1, math.prod(maps.shape[1:])])


def _tent_weights(length: int) -> np.ndarray:
    """Shrinks an axis by overlapping triangles, which unlike boxes show a move of less than a cell."""
    cells = min(MAP_SIZE, length)
    places = (np.arange(length) + 0.5) * cells / length - 0.5
    weights = np.maximum(0, 1 - np.abs(places - np.arange(cells)[:, None]) / BLUR)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
