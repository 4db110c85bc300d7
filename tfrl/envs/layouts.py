"""Which observations are images, and putting their channels last."""

import dataclasses
import functools
import logging
from collections.abc import Sequence

import numpy as np
from gymnasium import spaces

from tfrl.config.settings.environment import EnvSettings
from tfrl.core.data import State, Step
from tfrl.core.images import SMALLEST_IMAGE, ArrangedBox, ImageLayout, has_channels_first, looks_like_image
from tfrl.core.spaces import Nested, is_image, map_leaves
from tfrl.envs.batch import EnvBatch
from tfrl.envs.spaces import pack_observation

_SMALLEST_CHANNELS_FIRST_SCREEN = 32  # smaller ones are mostly boards, which are not to be greyed or resized


def is_screen(space: spaces.Space, image_layout: str = "auto") -> bool:
    """Whether observations are single uint8 frames, which the settings for pixels can work on."""
    if not isinstance(space, spaces.Box) or space.dtype != np.uint8:
        return False
    if len(space.shape) == 3 and space.shape[0] < SMALLEST_IMAGE and image_layout != "channels_last":
        return min(space.shape[1:]) >= _SMALLEST_CHANNELS_FIRST_SCREEN
    return looks_like_image(space.shape)


def layout_of(shape: tuple[int, ...], image_layout: str) -> ImageLayout | None:
    """How images of this shape are to be arranged, or None if they stay as they are."""
    if image_layout == "channels_last" or len(shape) not in (3, 4):
        return None
    is_first = image_layout == "channels_first" or has_channels_first(shape)
    if is_first is None and looks_like_image(shape[-3:]):
        _warn_of_ambiguity(shape)
    return ImageLayout(shape, bool(is_first)) if is_first or len(shape) == 4 else None


@functools.cache
def _warn_of_ambiguity(shape: tuple[int, ...]) -> None:
    logging.getLogger("tfrl").warning(
        f"images of {shape} could have their channels first or last, and are taken to have them last; "
        "set image_layout to say which"
    )


def arranged_space(space: spaces.Space, settings: EnvSettings, torso: str) -> spaces.Space:
    """The space with the channels last in each part that `torso` convolves."""

    def arrange(leaf: spaces.Space) -> spaces.Space:
        if not isinstance(leaf, spaces.Box) or torso == "mlp" or (torso == "auto" and leaf.dtype != np.uint8):
            return leaf
        if (layout := layout_of(leaf.shape, settings.image_layout)) is None:
            return leaf
        arranged = ArrangedBox(layout.arrange(leaf.low), layout.arrange(leaf.high), layout)
        return arranged if is_image(arranged, torso) else leaf

    if not isinstance(space, Nested) and settings.obs == "state" and is_screen(space) and not is_image(space, torso):
        return space  # pixels that were asked for as plain numbers
    return map_leaves(arrange, space)


class ArrangedBatch:
    """An `EnvBatch` whose observations are another's, in the layouts of an `arranged_space`."""

    def __init__(self, batch: EnvBatch, space: spaces.Space) -> None:
        self._batch, self._arrange = batch, functools.partial(pack_observation, space)
        self.num_envs, self.observation_space, self.action_space = batch.num_envs, space, batch.action_space
        self.description, self.files, self.exact = batch.description, batch.files, batch.exact

    def reset(self) -> np.ndarray:
        return self._arrange(self._batch.reset())

    def step(self, actions: np.ndarray) -> Step:
        step = self._batch.step(actions)
        lasts = {index: self._arrange(last) for index, last in step.last_observations.items()}
        return dataclasses.replace(step, observation=self._arrange(step.observation), last_observations=lasts)

    def picture(self, index: int, size: int) -> np.ndarray:
        return self._batch.picture(index, size)

    def state(self) -> list[State | None]:
        return self._batch.state()

    def load_state(self, states: Sequence[State | None]) -> np.ndarray:
        observations = self._batch.load_state(states)
        self.exact = self._batch.exact
        return self._arrange(observations)

    def close(self) -> None:
        self._batch.close()
