"""What all bonuses are built from, so that they differ only in their method."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from tfrl.config.curiosity import CuriositySettings
from tfrl.config.policy import PolicySettings
from tfrl.core.data import Metrics, Segment, State, average, flat
from tfrl.nets.observations import Arrays, ObservationReader
from tfrl.nets.weights import Networks
from tfrl.ops.minibatches import minibatches
from tfrl.optim.adam import Adam
from tfrl.optim.objective import Objective, Terms
from tfrl.runtime.backend import keras, tf
from tfrl.runtime.graphs import Compiled
from tfrl.world import World


@dataclass(frozen=True)
class Context:
    reader: ObservationReader  # the policy's own
    action_space: spaces.Space
    sizes: PolicySettings
    training: CuriositySettings
    world: World
    xla: bool  # which pays for small networks and minibatches, but takes seconds to compile

    @property
    def step_size(self) -> float:
        assert self.training.curiosity_lr is not None
        return self.training.curiosity_lr

    @property
    def epochs(self) -> range:
        assert self.training.curiosity_epochs is not None
        return range(self.training.curiosity_epochs)

    def minibatches(self, segment: Segment, purpose: str, epoch: int) -> list[np.ndarray]:
        assert self.training.curiosity_minibatches is not None
        return minibatches(segment.key, segment.steps, self.training.curiosity_minibatches, purpose, epoch)

    def all_minibatches(self, segment: Segment, purpose: str) -> Iterator[np.ndarray]:
        for epoch in self.epochs:
            yield from self.minibatches(segment, purpose, epoch)

    def transitions(self, segment: Segment, rows: np.ndarray) -> tuple[Arrays, np.ndarray, Arrays]:
        """The observations, executed actions and true next observations of some steps."""
        before, after = (self.reader.take(segment.observations, each) for each in (rows, flat(segment.next_rows)[rows]))
        return before, flat(segment.executed)[rows], after

    def adam(self, name: str, terms: Callable[..., Terms], variables: Sequence[keras.Variable]) -> Adam:
        return Adam(Objective(name, terms, variables, self.world, xla=self.xla))

    def descend(self, adam: Adam, minibatches: Iterable[Sequence[Any]]) -> Metrics:
        """A step for each minibatch's arguments. Returns the mean metrics."""
        with adam.shared_out():
            return average([adam.step(*arguments, step_size=self.step_size) for arguments in minibatches])

    def of_observations(self, function: Callable[[Sequence[tf.Tensor]], tf.Tensor]) -> Callable[..., np.ndarray]:
        """A function of the reader's arrays, compiled into one of raw observations."""
        compiled = Compiled(function, any_batch=True)
        return lambda observations: compiled(self.reader.arrays(observations))


class Trained:
    """The state of a bonus that has only networks and one Adam."""

    _networks: Networks
    _adam: Adam

    def state(self) -> State:
        return {"networks": self._networks.state(), "adam": self._adam.state()}

    def load_state(self, state: State) -> None:
        self._networks.load_state(state["networks"])
        self._adam.load_state(state["adam"])
