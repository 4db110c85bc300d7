"""Settings that are each valid, but do not fit each other or the environment."""

import logging
from collections.abc import Sequence
from typing import cast

import numpy as np
from gymnasium import spaces

from tfrl.config.catalog import SettingsSource
from tfrl.config.resolve import Config, merge
from tfrl.config.settings.algorithms import A2CSettings, OptionSettings, PPOSettings
from tfrl.config.settings.environment import EnvSettings
from tfrl.config.settings.off_policy import QSettings, ReplaySettings, TargetSettings
from tfrl.config.settings.policy import PolicySettings
from tfrl.core.errors import InputError
from tfrl.core.images import ImageLayout, has_channels_first, looks_like_image
from tfrl.core.ranges import require_range
from tfrl.core.spaces import action_table, leaves, require_bounds
from tfrl.envs.backgrounds.library import require_pool_fits
from tfrl.job.layout import Layout


def validate_batches(config: Config, layout: Layout) -> None:
    samples = layout.total_envs * layout.steps
    if PPOSettings in config.sections and config[PPOSettings].minibatch_count(samples) > samples:
        raise InputError(f"nminibatches is {config[PPOSettings].nminibatches}, but a batch has only {samples} steps")
    if "monte_carlo" in config.tags and config[A2CSettings].baseline == "leave_one_out" and layout.total_envs < 2:
        raise InputError("baseline leave_one_out needs at least 2 environments, to compare their episodes")
    if "replay" in config.tags and target_settings(config).batch_size is None:
        raise InputError("batch_size must be a number, for a learner with a replay")
    if "r2d2" in config.tags:
        stride, sizes = config[ReplaySettings].sequence_stride, config[PolicySettings]
        if not sizes.lstm_size:
            raise InputError("r2d2 needs an lstm_size of at least 1; without an LSTM it is apex")
        if stride and stride > sizes.sequence_length:
            raise InputError(f"sequence_stride is {stride}, so sequences of {sizes.sequence_length} would skip steps")


def validate_spaces(config: Config, actions: spaces.Space) -> None:
    tags = config.tags
    if config.algorithm.name in ("reader", "foreground", "policy", "mixer", "gail"):
        raise InputError(f"an algorithm cannot be called {config.algorithm.name}, as another part of a checkpoint is")
    if {"gail", "foreground"} <= tags:
        raise InputError("gail needs foreground none, since its discriminator compares whole frames with the expert's")
    if config.algorithm.check:
        config.algorithm.call("check", config, actions)
    if isinstance(actions, spaces.Box):
        require = require_range if config[PolicySettings].scale_actions else require_bounds
        if tags & {"control", "dbac"}:
            require(actions, config.algorithm.name)
        if "q" in tags:
            require(actions, "Q-learning")
        if config[PolicySettings].squash_output:
            require(actions, "squash_output")
    if "q" in tags:
        action_table(actions, config[QSettings].action_bins)
    elif "dbac" in tags and not isinstance(actions, spaces.Box):
        action_table(actions)
    if "her" in tags and "goals" not in tags:
        raise InputError("her needs observations that are a Dict with achieved_goal and desired_goal")
    if "her" in tags and target_settings(config).n_step > 1:
        raise InputError("her needs n_step 1, since the steps that follow were taken for another goal")


def refuse_idle_settings(config: Config, layers: Sequence[SettingsSource]) -> None:
    """What a command asks for by name, and would not get. A stored run may hold such values, and keeps them."""
    if any(layer.kind == "saved" for layer in layers):
        return
    given = merge([layer for layer in layers if layer.kind != "preset" and not layer.runs])
    sizes = config[PolicySettings]
    if "total_frames" in given:
        require_pool_fits(config[EnvSettings])
    if given.get("whiten") and not sizes.norm_obs:
        raise InputError("whiten needs norm_obs")
    if {"images", "pixels"} <= config.tags and sizes.norm_obs and not sizes.warmup_steps:
        raise InputError("only the warm-up measures images, so with warmup_steps 0 set norm_obs to 0 too")


def check_acktr(config: Config, actions: spaces.Space) -> None:
    if "patches" in config.tags:
        raise InputError("acktr has Kronecker factors only for encoder nature")


def check_options(config: Config, actions: spaces.Space) -> None:
    _require_continuous(config, actions, instead="ppo")
    if config[PolicySettings].use_sde or config[PolicySettings].squash_output:
        raise InputError("option_ppo takes neither use_sde nor squash_output")
    config[OptionSettings].slice_sizes(spaces.flatdim(actions))


def check_control(config: Config, actions: spaces.Space) -> None:
    _require_continuous(config, actions, instead="dqn")


def _require_continuous(config: Config, actions: spaces.Space, instead: str) -> None:
    if "continuous" not in config.tags:
        raise InputError(f"{config.algorithm.name} needs continuous actions, not {actions}; use {instead}")


def warn_of_idle_convolutions(config: Config, layers: Sequence[SettingsSource]) -> None:
    """Only a warning, so that the same flags serve with and without `cdb_share`."""
    if "cdb_share" not in config.tags:
        return
    given = merge([layer for layer in layers if layer.kind == "explicit"])
    for name in ["layernorm"] if "gail" in config.tags else ["layernorm", "conv_channels"]:  # GAIL has its own
        if name in given:
            logging.getLogger("tfrl").warning(f"{name} has no effect: with cdb_share, the policy has no convolutions")


def warn_of_flattened_images(config: Config, observations: spaces.Space) -> None:
    """Floats of this shape could as well be a table, so `auto` does not convolve them."""
    for _, leaf in leaves(observations) if config[PolicySettings].torso == "auto" else ():
        if not isinstance(leaf, spaces.Box) or leaf.dtype == np.uint8 or len(leaf.shape) not in (3, 4):
            continue
        if looks_like_image(ImageLayout(leaf.shape, bool(has_channels_first(leaf.shape))).arranged_shape):
            logging.getLogger("tfrl").warning(
                f"{leaf.dtype} observations of {leaf.shape} are flattened, since only uint8 ones count as images; "
                "set torso to cnn (CnnPolicy) to convolve them, or to mlp"
            )


def target_settings(config: Config) -> TargetSettings:
    return config[cast(type[TargetSettings], config.algorithm.settings)]
