"""One simple space of an observation, as a network reads it: a vector, or an image."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from gymnasium import spaces

from tfrl.core.ranges import ScaledBox
from tfrl.core.spaces import category_sizes
from tfrl.ops.augmentation import shift_images
from tfrl.ops.moments import Moments, whitening_matrix
from tfrl.runtime.backend import tf

CLIP = 10.0  # a vector's entry that has hardly varied so far would otherwise arrive as thousands of sds
LARGEST_WHITENING_GAIN = 10.0


def vector_size(space: spaces.Space) -> int:
    return int(spaces.flatdim(space))


def as_vectors(space: spaces.Space, values: tf.Tensor) -> tf.Tensor:
    """A batch of a simple space's values as [B, D] floats: one-hot where they are categories."""
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes = category_sizes(space)
        choices = tf.reshape(tf.cast(values, tf.int64), [-1, len(sizes)]) - np.ravel(space.start).astype(np.int64)
        return tf.concat([tf.one_hot(choices[:, column], size) for column, size in enumerate(sizes)], axis=-1)
    if isinstance(space, ScaledBox):
        values = (tf.reshape(tf.cast(values, tf.float64), [-1, vector_size(space)]) - space.centre) / space.unit
    return tf.reshape(tf.cast(values, tf.float32), [-1, vector_size(space)])


class Source(Protocol):
    """What a network must know of one of its inputs."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def is_image(self) -> bool: ...


@dataclass(frozen=True)
class SourceShape:
    """A `Source` that is only described."""

    shape: tuple[int, ...]
    is_image: bool


@dataclass(frozen=True)
class PatchSource(SourceShape):
    """An image as patches."""

    corners: np.ndarray  # the top and left of each, [P, 2]


class Input:
    """A batch reaches a graph in two stages: `shrunk`, whose result may be kept, and `take`, for each minibatch."""

    is_image = False

    def shrunk(self, values: np.ndarray) -> np.ndarray:
        return values

    def take(self, shrunk: np.ndarray, rows: np.ndarray | None, shifts: np.ndarray | None) -> np.ndarray:
        """Some rows, or all. Each image moves by its own (down, right)."""
        values = shrunk if rows is None else shrunk[rows]
        return shift_images(values, shifts) if self.is_image and shifts is not None else values

    def in_graph(self, values: tf.Tensor) -> tf.Tensor:
        """Both stages, for a graph that has to run without tfrl."""
        return values


class VectorInput(Input):
    """Gives each entry of a Box its own mean and sd. Categories become one-hot."""

    def __init__(self, space: spaces.Space, standardized: bool) -> None:
        self.space = space
        self.shape: tuple[int, ...] = (vector_size(space),)
        self.frame = SourceShape(self.shape, is_image=False)
        self.standardized = standardized and isinstance(space, spaces.Box)
        self.moments = {"values": Moments.empty(self.shape)} if self.standardized else {}
        self._mean = tf.Variable(tf.zeros(self.shape), trainable=False)
        self._scale = tf.Variable(tf.fill(self.shape, _unit_scale(space)), trainable=False)

    def __call__(self, values: tf.Tensor) -> tf.Tensor:
        vectors = (as_vectors(self.space, values) - self._mean) * self._scale
        return tf.clip_by_value(vectors, -CLIP, CLIP) if self.standardized else vectors

    def newest(self, values: tf.Tensor) -> tf.Tensor:
        """Vectors are never stacked."""
        return self(values)

    def samples(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """What `moments` are the moments of."""
        return {"values": values.reshape(-1, *self.shape)}

    def forget(self) -> None:
        """Goes back to how it read values before any were measured."""
        self._mean.assign(tf.zeros(self.shape))
        self._scale.assign(tf.fill(self.shape, _unit_scale(self.space)))

    def refresh(self) -> None:
        self._mean.assign(self.moments["values"].mean.astype(np.float32))
        self._scale.assign((1 / self.moments["values"].std).astype(np.float32))


class ImageInput(Input):
    """Subtracts each pixel's mean, and divides by one sd, so that pixels which rarely change are not amplified.

    Whitening decorrelates the channels instead of dividing. Stacked colour frames are nearly copies of each other, and
    what tells them apart, colour and motion, is what a first convolution is otherwise slow to find.
    """

    is_image = True

    def __init__(self, space: spaces.Box, standardized: bool, whitened: bool, stack: int) -> None:
        self.space = space
        self.shape: tuple[int, ...] = (*space.shape, 1)[:3]
        self.raw_shape = self.shape
        self.standardized, self._whitened = standardized, standardized and whitened
        depth = self.shape[-1]
        self.stack = stack if depth % stack == 0 else 1
        self.frame = SourceShape((*self.shape[:2], depth // self.stack), is_image=True)
        self.moments = {"values": Moments.empty(self.shape)} if standardized else {}
        if self._whitened:
            self.moments["products"] = Moments.empty((depth, depth))
        self._mean = tf.Variable(tf.zeros(self.shape), trainable=False)
        self._scale, self._frame_scale = (
            tf.Variable((tf.eye(size) if self._whitened else 1.0) * _unit_scale(space), trainable=False)
            for size in (depth, self.frame.shape[-1])
        )

    def __call__(self, values: tf.Tensor) -> tf.Tensor:
        return self._scaled(tf.cast(tf.reshape(values, [-1, *self.shape]), tf.float32) - self._mean, self._scale)

    def newest(self, values: tf.Tensor) -> tf.Tensor:
        """The last frame of each stack, standardised without regard to the others."""
        depth = self.frame.shape[-1]
        frames = tf.cast(tf.reshape(values, [-1, *self.shape])[..., -depth:], tf.float32)
        return self._scaled(frames - self._mean[..., -depth:], self._frame_scale)

    def _scaled(self, centred: tf.Tensor, scale: tf.Variable) -> tf.Tensor:
        if not self._whitened:
            return centred * scale
        return tf.reshape(tf.matmul(tf.reshape(centred, [-1, centred.shape[-1]]), scale), [-1, *centred.shape[1:]])

    def samples(self, values: np.ndarray) -> dict[str, np.ndarray]:
        images = values.reshape(-1, *self._mean.shape)
        return {"values": images, "products": _channel_products(images)} if self._whitened else {"values": images}

    def allow_for(self, pixels: np.ndarray, share: float) -> None:
        """Whitens as if a `share` of the covariance of these pixels, [N, C], had been measured too."""
        if self._whitened:
            products, more = self.moments["products"], share * np.cov(pixels, rowvar=False)
            self.moments["products"] = replace(products, mean=products.mean + more)
            self.refresh()

    def forget(self) -> None:
        self._mean.assign(tf.zeros_like(self._mean))
        for scale in (self._scale, self._frame_scale):
            scale.assign((tf.eye(scale.shape[0]) if self._whitened else 1.0) * _unit_scale(self.space))

    def refresh(self) -> None:
        pixels = self.moments["values"]
        one_grey_level = 1.0 if self.space.dtype == np.uint8 else 1 / 255  # the least sd, in case nothing moved
        if self._whitened:
            covariance = self.moments["products"].mean - _channel_products(pixels.mean[None])[0]
            floor = max(covariance.diagonal().mean() / LARGEST_WHITENING_GAIN**2, one_grey_level**2)
            newest = slice(-len(covariance) // self.stack, None)
            scale, frame_scale = (whitening_matrix(each, floor) for each in (covariance, covariance[newest, newest]))
        else:
            scale = frame_scale = 1 / np.maximum(pixels.std.mean(), one_grey_level)
        self._mean.assign(pixels.mean.astype(np.float32))
        self._scale.assign(scale.astype(np.float32))
        self._frame_scale.assign(frame_scale.astype(np.float32))


def _channel_products(images: np.ndarray) -> np.ndarray:
    """The mean over each image's pixels of x·xᵀ, [B, C, C]."""
    pixels = images.reshape(len(images), -1, images.shape[-1]).astype(np.float64)
    return pixels.swapaxes(1, 2) @ pixels / pixels.shape[1]


def _unit_scale(space: spaces.Space) -> float:
    return 1 / 255 if isinstance(space, spaces.Box) and space.dtype == np.uint8 else 1.0
