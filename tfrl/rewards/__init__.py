"""Learned rewards, and how they are mixed with the task's."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from tfrl.core.data import Metrics, Segment, Stateful, Table

_CHUNK = 128  # transitions scored at once, which bounds the memory that images take as floats


class RewardModel(Stateful, Protocol):
    """A learned reward. It owns its optimiser, and works under any on-policy learner."""

    def reward(self, observations: np.ndarray, actions: np.ndarray, next_observations: np.ndarray) -> np.ndarray:
        """The unscaled reward of each of B transitions, given raw observations and executed actions."""

    def update(self, segment: Segment) -> Metrics:
        """Trains on all ranks' segments."""


class Bonus(RewardModel, Protocol):
    """A reward for exploring."""

    def features(self, observations: np.ndarray) -> np.ndarray:
        """What the bonus knows of raw observations, [B, F]. Only the probe asks."""


def in_chunks(function: Callable[[slice], np.ndarray], count: int) -> np.ndarray:
    """Joins the function's results for consecutive slices of `count` rows."""
    return np.concatenate([function(slice(start, min(start + _CHUNK, count))) for start in range(0, count, _CHUNK)])


def score(
    model: RewardModel, observations: Table, actions: np.ndarray, successors: Table, next_rows: np.ndarray
) -> np.ndarray:
    """The reward of each action, where action i leads from `observations[i]` to `successors[next_rows[i]]`."""
    return in_chunks(lambda i: model.reward(observations[i], actions[i], successors[next_rows[i]]), len(actions))
