"""Learned rewards, and how they are mixed with the task's."""

from typing import Protocol

import numpy as np

from tfrl.data import Metrics, Segment, Stateful


class RewardModel(Stateful, Protocol):
    """A learned reward. It owns its optimiser, and works under any on-policy learner."""

    def reward(self, observations: np.ndarray, actions: np.ndarray, next_observations: np.ndarray) -> np.ndarray:
        """The unscaled reward of each of B transitions, given raw observations and executed actions."""

    def update(self, segment: Segment) -> Metrics:
        """Trains on all ranks' segments."""
