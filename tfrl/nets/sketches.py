"""Sketches: small maps of where an image has the colours that a gate lets through."""

import math
from collections.abc import Sequence

import numpy as np

from tfrl.backend import tf
from tfrl.errors import InputError
from tfrl.nets.observations import ImageInput, Layout, ObservationReader

PALETTE_BITS = 12  # shared by a frame's channels: 16 levels each of red, green and blue, or all 256 of grey
SKETCH_SIZE = 12
BLUR = 2.0  # cells that a pixel reaches on either side, so that distances between sketches grow smoothly with a move
GAIN = 8.0  # a body fills few cells of a sketch, which would leave a network's inputs small
MOTION_GAIN = 4.0


class SketchInput:
    """Turns each frame of a stack into one channel of a sketch. `openness` says how brightly each colour is drawn."""

    is_image = True

    def __init__(self, image: ImageInput) -> None:
        height, width, channels = image.frame.shape
        if image.space.dtype != np.uint8 or channels > 4:
            raise InputError(
                f"curiosity cdb tells things apart by colour, so it needs frames of uint8 with at most 4 channels, "
                f"not {image.space.dtype} with {channels}"
            )
        self._image, self._bits = image, min(8, PALETTE_BITS // channels)
        self._pool_rows, self._pool_columns = _tent_weights(height), _tent_weights(width)
        self.shape = (len(self._pool_rows), len(self._pool_columns), image.stack)
        self.openness = tf.Variable(tf.zeros(2 ** (self._bits * channels)), trainable=False)
        self._draw = tf.function(self._sketches, autograph=False, jit_compile=True)  # fused, it is four times faster

    def __call__(self, images: tf.Tensor) -> tf.Tensor:
        return self._draw(images)

    def colors(self, images: tf.Tensor) -> tf.Tensor:
        """Each pixel's place in the palette, [B, frames, H, W]."""
        height, width, channels = self._image.frame.shape
        frames = tf.cast(tf.reshape(images, [-1, height, width, self._image.stack, channels]), tf.int32)
        levels = tf.unstack(tf.bitwise.right_shift(frames, 8 - self._bits), axis=-1)
        numbers = tf.add_n([level * 2 ** (self._bits * place) for place, level in enumerate(levels)])
        return tf.transpose(numbers, [0, 3, 1, 2])

    def _sketches(self, images: tf.Tensor) -> tf.Tensor:
        maps = tf.gather(self.openness, self.colors(images))
        columns = tf.einsum("bfhw,jw->bfhj", maps, GAIN * self._pool_columns)
        return tf.stop_gradient(tf.einsum("bfhj,ih->bijf", columns, self._pool_rows))


class SketchReader:
    """Reads observations as another reader does, but shows images as sketches. Vectors pass whole."""

    def __init__(self, reader: ObservationReader) -> None:
        self.inputs = [SketchInput(each) if isinstance(each, ImageInput) else each for each in reader.inputs]
        self.has_images, self.arrays = reader.has_images, reader.arrays

    def __call__(self, arrays: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        return [each(array) for each, array in zip(self.inputs, arrays, strict=True)]


class MotionReader:
    """Sketches for a policy, as vectors: the newest frame, and the amplified changes from each frame to the next.

    Slow motion leaves blurred frames almost equal, and a policy is slow to find such small differences for itself.
    """

    has_images = False

    def __init__(self, sketches: SketchReader) -> None:
        self._sketches, self.arrays = sketches, sketches.arrays
        self.inputs = [Layout((math.prod(each.shape),), is_image=False) for each in sketches.inputs]

    def __call__(self, arrays: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        pairs = zip(self._sketches.inputs, self._sketches(arrays), strict=True)
        return [_newest_and_changes(part) if source.is_image else part for source, part in pairs]


def _newest_and_changes(sketches: tf.Tensor) -> tf.Tensor:
    changes = MOTION_GAIN * (sketches[..., 1:] - sketches[..., :-1])
    return tf.reshape(tf.concat([sketches[..., -1:], changes], axis=-1) / 2, [-1, math.prod(sketches.shape[1:])])


def _tent_weights(length: int) -> np.ndarray:
    """Shrinks an axis by overlapping triangles, which unlike boxes show a move of less than a cell."""
    cells = min(SKETCH_SIZE, length)
    places = (np.arange(length) + 0.5) * cells / length - 0.5
    weights = np.maximum(0, 1 - np.abs(places - np.arange(cells)[:, None]) / BLUR)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
