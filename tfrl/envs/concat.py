"""Batches made of other batches: several that act as one, and one that has no environments."""

import itertools
from collections.abc import Sequence

import numpy as np

from tfrl.core.data import State, Step
from tfrl.envs import EnvBatch
from tfrl.envs.batch import model_bytes


class ConcatBatch:
    """Steps its batches in turn. Since each environment owns its random streams, the grouping changes no result."""

    def __init__(self, batches: Sequence[EnvBatch]) -> None:
        ends = list(itertools.accumulate(batch.num_envs for batch in batches))
        self._parts = [(batch, slice(end - batch.num_envs, end)) for batch, end in zip(batches, ends, strict=True)]
        self.num_envs = ends[-1]
        self.observation_space, self.action_space = batches[0].observation_space, batches[0].action_space
        self.description, self.files = batches[0].description, batches[0].files
        self.model_bytes = model_bytes(batches[0])
        self.exact = True

    def reset(self) -> np.ndarray:
        return np.concatenate([batch.reset() for batch, _ in self._parts])

    def step(self, actions: np.ndarray) -> Step:
        return Step.join([batch.step(actions[part]) for batch, part in self._parts])

    def picture(self, index: int, size: int) -> np.ndarray:
        return next(batch.picture(index - part.start, size) for batch, part in self._parts if index < part.stop)

    def state(self) -> list[State | None]:
        return [state for batch, _ in self._parts for state in batch.state()]

    def load_state(self, states: Sequence[State | None]) -> np.ndarray:
        observations = np.concatenate([batch.load_state(states[part]) for batch, part in self._parts])
        self.exact = all(batch.exact for batch, _ in self._parts)
        return observations

    def close(self) -> None:
        for batch, _ in self._parts:
            batch.close()


class EmptyBatch(ConcatBatch):
    """For a rank that only learns. It takes its spaces and description from a batch, which it closes."""

    def __init__(self, model: EnvBatch) -> None:
        super().__init__([model])
        self._none = model.reset()[:0]
        self.close()
        self._parts, self.num_envs = [], 0

    def reset(self) -> np.ndarray:
        return self._none

    def load_state(self, states: Sequence[State | None]) -> np.ndarray:
        return self._none
