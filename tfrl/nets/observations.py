"""From raw observations to what a network reads: images and vectors of floats, standardised."""

import functools
import operator
from collections.abc import Iterable, Sequence

import numpy as np
from gymnasium import spaces

from tfrl.backend import tf
from tfrl.data import State
from tfrl.ops.moments import Moments
from tfrl.spaces import is_image, leaves
from tfrl.world import World

Arrays = tuple[np.ndarray, ...]
"""A batch of observations as one array for each simple space within the observation space."""

CLIP = 10.0  # a vector's entry that has hardly varied so far would otherwise arrive as thousands of sds


def vector_size(space: spaces.Space) -> int:
    return int(spaces.flatdim(space))


def as_vectors(space: spaces.Space, values: tf.Tensor) -> tf.Tensor:
    """A batch of a simple space's values as [B, D] floats: one-hot where they are categories."""
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
        choices = tf.reshape(tf.cast(values, tf.int64), [-1, len(sizes)]) - np.ravel(space.start).astype(np.int64)
        return tf.concat([tf.one_hot(choices[:, column], size) for column, size in enumerate(sizes)], axis=-1)
    return tf.reshape(tf.cast(values, tf.float32), [-1, vector_size(space)])


class Channel:
    """One simple space of the observation, and the statistics that standardise it.

    A vector's entries each get their own mean and sd. An image gets a mean for each pixel and one sd, the mean of the
    pixels' own, so that pixels which rarely change are not amplified.
    """

    def __init__(self, space: spaces.Space, torso: str, standardized: bool) -> None:
        assert space.shape is not None
        self.space = space
        self.is_image = is_image(space, torso)
        self.shape = (*space.shape, 1)[:3] if self.is_image else (vector_size(space),)
        self.standardized = standardized and isinstance(space, spaces.Box)
        self.moments = Moments.empty(self.shape)
        self._mean = tf.Variable(tf.zeros(self.shape), trainable=False)
        scale = 1 / 255 if isinstance(space, spaces.Box) and space.dtype == np.uint8 else 1.0
        self._scale = tf.Variable(tf.fill(() if self.is_image else self.shape, scale), trainable=False)

    def __call__(self, values: tf.Tensor) -> tf.Tensor:
        if self.is_image:
            return (tf.cast(tf.reshape(values, [-1, *self.shape]), tf.float32) - self._mean) * self._scale
        vectors = (as_vectors(self.space, values) - self._mean) * self._scale
        return tf.clip_by_value(vectors, -CLIP, CLIP) if self.standardized else vectors

    def adopt(self, moments: Moments) -> None:
        self.moments = moments
        if moments.count > 0:
            std = moments.std
            if self.is_image:  # at least one grey level, in case nothing moved during the warm-up
                std = np.maximum(std.mean(), 1.0 if self.space.dtype == np.uint8 else 1 / 255)
            self._mean.assign(moments.mean.astype(np.float32))
            self._scale.assign((1 / std).astype(np.float32))


class ObservationReader:
    """The first stage of every network that sees observations, shared so that they all see the same thing."""

    def __init__(self, space: spaces.Space, torso: str, standardized: bool) -> None:
        self._paths = [path for path, _ in leaves(space)]
        self.channels = [Channel(leaf, torso, standardized) for _, leaf in leaves(space)]
        self.has_images = any(channel.is_image for channel in self.channels)

    @property
    def is_measured(self) -> bool:
        return all(channel.moments.count > 0 for channel in self.channels if channel.standardized)

    def arrays(self, observations: np.ndarray) -> Arrays:
        parts = (functools.reduce(operator.getitem, path, observations) for path in self._paths)
        return tuple(
            np.ascontiguousarray(part, dtype=np.uint8 if channel.space.dtype == np.uint8 else np.float32)
            for part, channel in zip(parts, self.channels, strict=True)
        )

    def __call__(self, arrays: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        return [channel(array) for channel, array in zip(self.channels, arrays, strict=True)]

    def measure(self, batches: Iterable[np.ndarray], world: World, *, images: bool) -> None:
        """Adds all ranks' batches of observations to the statistics; to those of images too, if asked."""
        measured = [channel.standardized and (images or not channel.is_image) for channel in self.channels]
        if not any(measured):
            return
        found = [Moments.empty(channel.shape) for channel in self.channels]
        for batch in batches:
            for index, array in enumerate(self.arrays(batch)):
                if measured[index]:
                    found[index] += Moments.of(array.reshape(-1, *self.channels[index].shape))
        for channel, moments, is_measured in zip(self.channels, found, measured, strict=True):
            if is_measured:
                channel.adopt(channel.moments + moments.pooled(world))

    def state(self) -> State:
        return {"moments": [channel.moments.state() for channel in self.channels]}

    def load_state(self, state: State) -> None:
        for channel, moments in zip(self.channels, state["moments"], strict=True):
            channel.adopt(Moments(**moments))
