"""One rank's share of an optimiser's arithmetic, as in ZeRO's first stage (Rajbhandari et al. 2020)."""

from collections.abc import Callable, Sequence

import numpy as np

from tfrl.optim.flat import FlatVariables
from tfrl.runtime.backend import tf
from tfrl.runtime.graphs import Compiled
from tfrl.world import World, share

SMALLEST_SHARED = 2**15  # weights; the whole step for fewer costs less than one more message


class Shard:
    """Applies the rule to this rank's run of the weights, and gathers the others' steps."""

    def __init__(
        self, rule: Callable[..., tuple[tf.Tensor, ...]], slot_count: int, parameters: FlatVariables, world: World
    ) -> None:
        self._rule, self._parameters, self._world = rule, parameters, world
        own = share(parameters.size, world.rank, world.size)
        self._own = slice(own.start, own.stop)
        self._slots = [tf.Variable(tf.zeros(len(own))) for _ in range(slot_count)]
        self._own_step = Compiled(self._step_of_share, xla=True)
        self._subtract = Compiled(self._subtract_parts)

    def take(self, whole_slots: Sequence[tf.Variable]) -> None:
        for slot, whole in zip(self._slots, whole_slots, strict=True):
            slot.assign(whole.numpy()[self._own])

    def give_back(self, whole_slots: Sequence[tf.Variable]) -> None:
        for slot, whole in zip(self._slots, whole_slots, strict=True):
            whole.assign(self._world.join(slot.numpy(), self._parameters.size))

    def move(self, sums: np.ndarray, scale: np.float32, step_size: np.float32) -> None:
        self._subtract(self._world.join(self._own_step(sums[self._own], scale, step_size), self._parameters.size))

    def _step_of_share(self, sums: tf.Tensor, scale: tf.Tensor, step_size: tf.Tensor) -> tf.Tensor:
        direction, *values = self._rule(scale * sums, *self._slots)
        for slot, value in zip(self._slots, values, strict=True):
            slot.assign(value)
        return step_size * direction

    def _subtract_parts(self, step: tf.Tensor) -> None:
        self._parameters.subtract(self._parameters.split(step))
