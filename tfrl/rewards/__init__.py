"""Learned rewards, and how they are mixed with the task's."""

from typing import Protocol

import numpy as np

from tfrl.data import Metrics, Segment, Stateful

_CHUNK = 128  # transitions scored at once, which bounds the memory that images take as floats


class RewardModel(Stateful, Protocol):
    """A learned reward. It owns its optimiser, and works under any on-policy learner."""

    def reward(self, observations: np.ndarray, actions: np.ndarray, next_observations: np.ndarray) -> np.ndarray:
        """The unscaled reward of each of B transitions, given raw observations and executed actions."""

    def update(self, segment: Segment) -> Metrics:
        """Trains on all ranks' segments."""


def score(
    model: RewardModel, observations: np.ndarray, actions: np.ndarray, successors: np.ndarray, next_rows: np.ndarray
) -> np.ndarray:
    """The reward of each action, where action i leads from `observations[i]` to `successors[next_rows[i]]`."""
    chunks = (slice(start, min(start + _CHUNK, len(actions))) for start in range(0, len(actions), _CHUNK))
    return np.concatenate([model.reward(observations[i], actions[i], successors[next_rows[i]]) for i in chunks])
