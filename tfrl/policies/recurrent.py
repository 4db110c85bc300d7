"""The actor-critic with an LSTM after each torso."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tfrl.core.data import Segment
from tfrl.nets.lstm import make_lstm, merge_steps, remember, split_steps, unroll
from tfrl.policies.actor_critic import ActorCritic, Loss, Samples
from tfrl.policies.minibatch import Minibatch
from tfrl.policies.policy import Tensors
from tfrl.runtime.backend import keras, tf


class SequenceInputs(NamedTuple):
    arrays: Any  # the reader's, [B, L, ...]
    first_carry: Any
    starts: Any  # [B, L], where an episode starts


class RecurrentActorCritic(ActorCritic):
    """It trains on sequences, each from the carry that it had when it acted. The carry holds every LSTM's state."""

    remembers = True

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.carry_size = 2 * self.settings.lstm_size * len(self._bodies)

    def _make_body(self, hidden_sizes: Sequence[int]) -> tuple[dict[str, keras.Layer], tuple[Any, ...]]:
        body, shape = super()._make_body(hidden_sizes)
        return body | {"lstm": make_lstm(self.settings.lstm_size, shape)}, (None, self.settings.lstm_size)

    def _by_lstm(self, observations: Sequence[tf.Tensor], carry: tf.Tensor) -> list[tuple[Any, ...]]:
        """Each LSTM with its input and its part of the carry."""
        cells = [body["lstm"] for body in self._bodies]
        return list(zip(cells, self._encode(observations), tf.split(carry, len(cells), axis=-1), strict=True))

    def look(self, observations: Sequence[tf.Tensor], carry: tf.Tensor) -> Tensors:
        outputs, carries = zip(*(remember(*each) for each in self._by_lstm(observations, carry)), strict=True)
        return outputs[0], self._value(outputs[-1]), tf.concat(carries, axis=-1)

    def encoded(self, observations: Any) -> Any:
        """Sequences are left to `parameters_and_values`, since no auxiliary loss shares their features."""
        return observations if isinstance(observations, SequenceInputs) else super().encoded(observations)

    def parameters_and_values(self, observations: Any) -> Tensors:
        """For [B, L] steps, in B·L rows."""
        arrays, first_carry, starts = observations
        outputs = merge_steps(
            [
                unroll(cell, split_steps(features, starts.shape[1]), carry, starts)[0]
                for cell, features, carry in self._by_lstm(merge_steps(arrays), first_carry)
            ]
        )
        return self.head(outputs[0]), self._value(outputs[-1])

    def samples(self, segment: Segment, **columns: np.ndarray) -> Samples:
        """If `sequence_length` does not divide the segment, the last sequence overlaps the one before."""
        length, envs = min(self.settings.sequence_length, segment.steps), len(segment.key.envs)
        first_steps = np.minimum(np.arange(0, segment.steps, length), segment.steps - length)
        sequences = (first_steps[:, None] * envs + np.arange(envs)).reshape(-1, 1) + np.arange(length) * envs
        starts = np.concatenate([np.zeros(envs, bool), segment.ended[:-1].ravel()])
        read = self.read(segment)

        def minibatch(numbers: np.ndarray) -> Minibatch:
            rows = sequences[numbers]
            arrays = tuple(array.reshape(*rows.shape, *array.shape[1:]) for array in read(rows.ravel()))
            inputs = SequenceInputs(arrays, segment.carries[rows[:, 0]], starts[rows])
            return Minibatch(inputs, **{name: column[rows] for name, column in columns.items()})

        return Samples(len(first_steps), minibatch)

    def per_sample(self, loss: Loss) -> Loss:
        def by_sequence(batch: Minibatch, *scalars: tf.Tensor) -> dict[str, tf.Tensor]:
            steps = Minibatch(batch.inputs, *tf.nest.map_structure(lambda column: merge_steps([column])[0], batch[1:]))
            terms, length = loss(steps, *scalars), batch.inputs.starts.shape[1]
            return {
                name: tf.reduce_mean(split_steps(tf.cast(each, tf.float32), length), 1) for name, each in terms.items()
            }

        return by_sequence
