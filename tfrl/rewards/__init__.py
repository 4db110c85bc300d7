"""Learned rewards, and how they are mixed with the task's."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

import numpy as np

from tfrl.core.data import Metrics, Segment, Stateful

if TYPE_CHECKING:
    from tfrl.nets.steps import StepMaker, Steps

CHUNK_SIZE = 128  # transitions scored at once, which bounds the memory that images take as floats


class RewardModel(Stateful, Protocol):
    """A bonus, or GAIL's discriminator. It owns its optimiser, and works under any learner."""

    chunk_size: int  # the most steps that `reward` gets at once

    def reward(self, steps: "Steps") -> np.ndarray:
        """The unscaled reward of each of B steps."""

    def update(self, segment: Segment) -> Metrics:
        """Trains on all ranks' segments."""


def in_chunks(function: Callable[[slice], np.ndarray], count: int, size: int = CHUNK_SIZE) -> np.ndarray:
    """Joins the function's results for consecutive slices of `count` rows."""
    starts = range(0, count or 1, size)
    return np.concatenate([function(slice(start, min(start + size, count))) for start in starts])


def score(
    model: RewardModel, maker: "StepMaker", observations: np.ndarray, actions: np.ndarray, next_observations: np.ndarray
) -> np.ndarray:
    """The reward of transitions that stand alone, each with an empty memory."""
    columns = observations, actions, next_observations
    return in_chunks(lambda rows: model.reward(maker.of_arrays(*(each[rows] for each in columns))), len(actions))
