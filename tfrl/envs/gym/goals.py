"""Goal environments, which can say what a step would have earned under another goal."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from tfrl.config.settings.environment import EnvSettings
from tfrl.core.errors import InputError
from tfrl.envs.gym.making import from_id, from_source
from tfrl.envs.gym.mujoco_ids import is_filmed

GoalReward = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""The rewards, [B], for [B, ...] achieved and desired goals."""


def goal_reward(settings: EnvSettings, source: Any) -> GoalReward:
    """The `compute_reward` of an environment made for the purpose. It gets no `info`."""
    if isinstance(source, gymnasium.vector.VectorEnv):
        raise InputError("her cannot ask a VectorEnv for rewards; pass a function that makes one env instead")
    if settings.frame_skip > 1:
        raise InputError("her needs frame_skip 1, since only the goal achieved in the last frame is known")
    if is_filmed(settings):  # its rewards need no pictures
        settings = dataclasses.replace(settings, obs="state", randomize=())
    env = from_id(settings, False) if source is None else from_source(source, settings, 1, borrow=False)[0]
    if not env.has_wrapper_attr("compute_reward"):
        raise InputError("her needs an env with compute_reward(achieved_goal, desired_goal, info); or set her to 0")
    compute = env.get_wrapper_attr("compute_reward")

    def together(achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        return np.asarray(compute(achieved, desired, [{}] * len(achieved)))

    def singly(achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        return np.array([compute(*goals, {}) for goals in zip(achieved, desired, strict=True)])

    first = env.reset(seed=0)[0]
    goals = np.array([first["achieved_goal"], first["desired_goal"], first["achieved_goal"]])
    try:
        expected = singly(goals, goals[[1, 1, 0]])
    except KeyError as error:
        raise InputError(f"her keeps no infos, but this env's compute_reward reads {error} from one") from None
    with contextlib.suppress(ValueError, TypeError, IndexError):  # not every environment takes batches
        if np.array_equal(together(goals, goals[[1, 1, 0]]), expected):
            return together
    return singly
