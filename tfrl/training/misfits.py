"""Settings that are each valid, but do not fit each other or the environment."""

import logging
from collections.abc import Sequence

from gymnasium import spaces

from tfrl.config.algorithms import A2CSettings, OptionSettings, PPOSettings
from tfrl.config.catalog import Layer
from tfrl.config.off_policy import ControlSettings, QSettings, ReplaySettings
from tfrl.config.policy import PolicySettings
from tfrl.config.resolve import Config, merge
from tfrl.errors import InputError
from tfrl.spaces import action_table, require_bounds
from tfrl.training.layout import Layout


def refuse_misfit_batches(config: Config, layout: Layout) -> None:
    samples = layout.total_envs * layout.steps
    if PPOSettings in config.sections and config[PPOSettings].minibatch_count(samples) > samples:
        raise InputError(f"nminibatches is {config[PPOSettings].nminibatches}, but a batch has only {samples} steps")
    if "monte_carlo" in config.traits and config[A2CSettings].baseline == "leave_one_out" and layout.total_envs < 2:
        raise InputError("baseline leave_one_out needs at least 2 environments, to compare their episodes")
    if "replay" in config.traits and target_settings(config).batch_size is None:
        raise InputError("batch_size must be a number, for a learner with a replay")
    if "r2d2" in config.traits:
        stride, sizes = config[ReplaySettings].sequence_stride, config[PolicySettings]
        if not sizes.lstm_size:
            raise InputError("r2d2 needs an lstm_size of at least 1; without an LSTM it is apex")
        if stride and stride > sizes.sequence_length:
            raise InputError(f"sequence_stride is {stride}, so sequences of {sizes.sequence_length} would skip steps")


def refuse_misfit_spaces(config: Config, actions: spaces.Space) -> None:
    traits = config.traits
    for algo, other in {"option_ppo": "ppo", "ddpg": "dqn", "sac": "dqn"}.items():
        if algo in traits and "continuous" not in traits:
            raise InputError(f"{algo} needs continuous actions, not {actions}; use {other}")
    if "option_ppo" in traits:
        if config[PolicySettings].use_sde or config[PolicySettings].squash_output:
            raise InputError("option_ppo takes neither use_sde nor squash_output")
        config[OptionSettings].slice_sizes(spaces.flatdim(actions))
    if "control" in traits and isinstance(actions, spaces.Box):
        require_bounds(actions, "sac" if "sac" in traits else "ddpg")
    if "q" in traits:
        action_table(actions, config[QSettings].action_bins)
    if "her" in traits and "goals" not in traits:
        raise InputError("her needs observations that are a Dict with achieved_goal and desired_goal")
    if "her" in traits and target_settings(config).n_step > 1:
        raise InputError("her needs n_step 1, since the steps that follow were taken for another goal")


def warn_of_idle_convolutions(config: Config, layers: Sequence[Layer]) -> None:
    """Only a warning, so that the same flags serve with and without `cdb_share`."""
    if "sketches" not in config.traits:
        return
    given = merge([layer for layer in layers if layer.kind == "explicit"])
    for name in ["layernorm"] if "gail" in config.traits else ["layernorm", "conv_channels"]:  # GAIL has its own
        if name in given:
            logging.getLogger("tfrl").warning(f"{name} has no effect: with cdb_share, the policy has no convolutions")


def target_settings(config: Config) -> QSettings | ControlSettings:
    return config[QSettings] if "q" in config.traits else config[ControlSettings]
