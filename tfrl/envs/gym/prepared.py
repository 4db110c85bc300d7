"""Environments that already give what the agent observes, and must not be preprocessed again."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from gymnasium import spaces
from gymnasium.vector import VectorEnv

from tfrl.config.catalog import SettingsSource
from tfrl.config.settings.environment import CUSTOM, EnvSettings
from tfrl.core.spaces import outline
from tfrl.envs.layouts import arranged_space
from tfrl.envs.tags import inspect_source, natural_observation

FRAME_SKIP = "tfrl_frame_skip"
"""The key in the `metadata` of what `make_env` and `make_vec_env` return."""

_PREPROCESSING = ("frame_skip", "frame_stack", "image_size", "image_width", "grayscale")


def without_second_preprocessing(layers: Sequence[SettingsSource], source: Any) -> Sequence[SettingsSource]:
    """A preset does not skip, stack or resize the frames of an env for which `make_env` has done that."""
    if source is None or not any(layer.preset for layer in layers) or FRAME_SKIP not in inspect_source(source)[1]:
        return layers

    def trimmed(layer: SettingsSource) -> SettingsSource:
        values = {name: value for name, value in layer.values.items() if name not in _PREPROCESSING}
        return dataclasses.replace(layer, values=values)

    return [trimmed(layer) if layer.preset else layer for layer in layers]


def settings_if_prepared(source: Any, trained: EnvSettings, needed: spaces.Space, torso: str) -> EnvSettings | None:
    """Settings that leave the source alone, if it has had the preprocessing of `trained` and gives what is `needed`.

    Either it says so, or that preprocessing would spoil a shape that fits.
    """
    is_pixels = trained.obs == "pixels"
    is_vector = isinstance(source, VectorEnv)  # to which not even a step limit can be applied
    if source is None or not (is_pixels or trained.obs_indices or trained.frame_skip > 1 or is_vector):
        return None
    space, metadata = inspect_source(source)
    changes_shape = (is_pixels and trained.frame_stack > 1) or (
        max(trained.obs_indices, default=-1) >= len(trained.obs_indices)
    )
    says_so = metadata.get(FRAME_SKIP) == trained.frame_skip and (trained.env != CUSTOM or trained.frame_skip > 1)
    if not changes_shape and not says_so:
        return None
    limit = None if is_vector else trained.max_episode_steps
    alone = EnvSettings.build({"max_episode_steps": limit}, {"gym", CUSTOM, natural_observation(space)})
    if outline(space) == outline(needed):
        return dataclasses.replace(alone, image_layout="channels_last")
    return alone if outline(arranged_space(space, alone, torso)) == outline(needed) else None
