"""The network that finds the task's pixels in one frame, and what the agent is shown with its help.

    shown = α · (160 + (frame − mean) / 2)

The mean is that of the frame's kept pixels, as in grey-world colour constancy. So the background is exactly 0, even a
black body stands out from it, parts keep their differences in colour, and a recoloured body looks much the same.
"""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from gymnasium import spaces

from tfrl.core.data import State
from tfrl.foreground.labels import COLORS
from tfrl.foreground.panorama import Panorama
from tfrl.foreground.unet import PATCH, UNet
from tfrl.runtime.backend import tf
from tfrl.runtime.buffers import aligned_empty
from tfrl.runtime.graphs import Compiled

GREY = 160
RAMP = (-0.8, 1.6)  # logits between which α rises from 0 to 1. A dim rest of the video would still distract
_AT_ONCE = 16  # observations, whose activations then stay in the cache


@dataclass
class FitProgress:
    """Where a run stands in fitting the network."""

    has_started: bool = False  # whether the run has fitted it, or has decided to do without
    steps: int = 0  # of the agent, since then
    fitted_at: int = 0  # those steps at the latest fit


class Foreground:
    """While it is not active, it shows every frame whole and unchanged."""

    def __init__(self, space: spaces.Space, is_grey: bool) -> None:
        self.panorama = Panorama(space)
        self.channels, self.shape = frame_channels(self.panorama, is_grey), self.panorama.shape[:2]
        self.network = UNet(*self.shape)
        self.colors = np.zeros(COLORS, bool)  # which have ever been labelled as the task's
        self.progress, self.is_active = FitProgress(), False
        self._switch = tf.Variable(0.0, trainable=False)  # for graphs that were traced before it became active
        self._masks = Compiled(self._alphas, any_batch=True)
        self._ramped = Compiled(lambda *inputs: _ramp(self.network.of_patches(list(inputs))), any_batch=True)
        self._patches, self._embedded = (
            aligned_empty((_AT_ONCE, *self.network.grid, depth * PATCH**2), np.float32) for depth in (3, 1)
        )

    def set_active(self, is_active: bool) -> None:
        self.is_active = is_active
        self._switch.assign(float(is_active))

    def shown(self, images: np.ndarray) -> np.ndarray:
        """What the agent sees of observations, or of a panorama of any number of frames, [B, H, W, frames·C]."""
        if not self.is_active:
            return images
        shown = _in_parts(self._show, self.panorama.of(images))
        return self.panorama.put(shown, images) if images.dtype.names else shown

    def _show(self, images: np.ndarray) -> np.ndarray:
        from tfrl.foreground.kernels import cut_and_embed, show_through  # loads numba

        images, shown = np.ascontiguousarray(images), np.zeros(images.shape, np.uint8)
        patches, embedded = self._patches[: len(images)], self._embedded[: len(images)]
        embedding = self.network.embedding.value.numpy()
        patches[:, -1], patches[:, :, -1], embedded[:, -1], embedded[:, :, -1] = 0, 0, embedding[0], embedding[0]
        for first in range(0, images.shape[-1], self.channels):
            cut_and_embed(images, first, self.channels, embedding, patches, embedded)
            show_through(images, first, self.channels, self._ramped(patches, embedded), GREY, shown)
        return shown

    def masks(self, images: np.ndarray) -> np.ndarray:
        """α, [B, H, W, frames]."""
        return _in_parts(self._masks, images) if self.is_active else whole_masks(images, self.channels)

    def shown_in_graph(self, images: tf.Tensor) -> tf.Tensor:
        """For a graph that has to run without tfrl."""
        frames, area = images.shape[-1] // self.channels, self.shape[0] * self.shape[1]
        pixels = tf.reshape(tf.cast(images, tf.float32), [-1, area, frames, self.channels])
        alphas = tf.reshape(self._alphas(images), [-1, area, frames, 1])
        means = tf.reduce_sum(alphas * pixels, 1, keepdims=True) / (tf.reduce_sum(alphas, 1, keepdims=True) + 1e-3)
        shown = alphas * tf.minimum(GREY + (pixels - means) / 2, 255)
        chosen = self._switch * shown + (1 - self._switch) * pixels
        return tf.cast(tf.reshape(chosen, [-1, *images.shape[1:]]), tf.uint8)

    def _alphas(self, images: tf.Tensor) -> tf.Tensor:
        alphas = []
        for frames in tf.split(tf.cast(images, tf.float32), images.shape[-1] // self.channels, axis=-1):
            logits = self.network(frames if self.channels == 3 else tf.concat([frames] * 3, axis=-1))
            alphas.append(_ramp(logits))
        return tf.concat(alphas, axis=-1)

    def state(self) -> State:
        learned = {"network": self.network.get_weights(), "colors": np.packbits(self.colors)}
        return learned | {"is_active": self.is_active, "progress": dataclasses.asdict(self.progress)}

    def load_state(self, state: State) -> None:
        self.network.set_weights(state["network"])
        self.colors, self.progress = np.unpackbits(state["colors"]).astype(bool), FitProgress(**state["progress"])
        self.set_active(bool(state["is_active"]))


def frame_channels(panorama: Panorama, is_grey: bool) -> int:
    return 3 if panorama.shape[-1] % 3 == 0 and not is_grey else 1


def whole_masks(images: np.ndarray, channels: int) -> np.ndarray:
    """Those of an agent that hides nothing."""
    return np.ones((*images.shape[:3], images.shape[3] // channels), np.float32)


def _ramp(logits: tf.Tensor) -> tf.Tensor:
    return tf.clip_by_value((logits - RAMP[0]) / (RAMP[1] - RAMP[0]), 0, 1)


def _in_parts(function: Callable[[np.ndarray], np.ndarray], images: np.ndarray) -> np.ndarray:
    return np.concatenate([function(images[at : at + _AT_ONCE]) for at in range(0, len(images) or 1, _AT_ONCE)])
