"""The actor-critic."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from tfrl.config.settings.policy import PolicySettings
from tfrl.core.data import Segment
from tfrl.nets.observations import Arrays, Reader
from tfrl.nets.torsos import Transform, dense
from tfrl.nets.weights import Networks
from tfrl.policies.gaussians import GaussianHead, StateDependentHead
from tfrl.policies.heads import BernoulliHead, CategoricalHead, Head
from tfrl.policies.minibatch import Minibatch
from tfrl.policies.policy import Policy, Tensors
from tfrl.runtime.backend import keras, tf

Read = Callable[[np.ndarray], Arrays]
"""Gives the reader's arrays for some steps of a segment."""

Loss = Callable[..., dict[str, tf.Tensor]]

_CHUNK = 256  # observations held as whole stacks at a time


@dataclass(frozen=True)
class Samples:
    """A segment, cut into what a loss averages over: steps, or sequences. Env n's sample k has the number k·N + n."""

    per_env: int
    minibatch: Callable[[np.ndarray], Minibatch]


def make_head(space: spaces.Space, settings: PolicySettings) -> Head:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return CategoricalHead(space)
    if isinstance(space, spaces.MultiBinary):
        return BernoulliHead(space)
    assert isinstance(space, spaces.Box)
    return StateDependentHead(space, settings) if settings.use_sde else GaussianHead(space, settings)


class ActorCritic(Policy):
    """A torso and an action head; and a value for each reward stream, on the same torso or on one of its own."""

    def __init__(
        self,
        reader: Reader,
        action_space: spaces.Space,
        settings: PolicySettings,
        value_count: int = 1,
        custom_torso: Transform | None = None,
    ) -> None:
        super().__init__(reader, settings, custom_torso)
        body, shape = self._make_body(settings.hidden_sizes)
        self.head = make_head(action_space, settings)
        self.head.build(shape)
        self.noise_period = self.head.noise_period
        self.actor = Networks(**body, head=self.head)

        self._value = dense(value_count, gain=1.0)
        value_body: dict[str, keras.Layer] = {}
        if not settings.shares_torso:
            sizes = settings.hidden_sizes if settings.value_hidden_sizes is None else settings.value_hidden_sizes
            value_body, shape = self._make_body(sizes)
        self._value.build(shape)
        self.critic = Networks(**value_body, value=self._value)
        self._bodies = [body] if settings.shares_torso else [body, value_body]
        self.networks = {"actor": self.actor, "critic": self.critic}

    def _make_body(self, hidden_sizes: Sequence[int]) -> tuple[dict[str, keras.Layer], tuple[int, ...]]:
        """The layers before a head, and the shape of their output."""
        torso = self.make_torso(hidden_sizes)
        return {"torso": torso}, torso.output_shape

    def _encode(self, observations: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """Each torso's features: the actor's first and the critic's last."""
        return [self.encode(observations), *(body["torso"](self.reader(observations)) for body in self._bodies[1:])]

    @property
    def torso_kernels(self) -> list[keras.Variable]:
        return [each for body in self._bodies for each in body["torso"].trainable_variables if each.ndim > 1]

    # For acting

    def noise(self, generator: np.random.Generator, count: int) -> np.ndarray:
        return self.head.noise(generator, count)

    def look(self, observations: Sequence[tf.Tensor], carry: tf.Tensor) -> Tensors:
        """The actor's features, the values, and the next carry."""
        features = self._encode(observations)
        return features[0], self._value(features[-1]), carry

    def choose(self, observations: Sequence[tf.Tensor], carry: tf.Tensor, noise: tf.Tensor | None = None) -> Tensors:
        return self.explore(observations, carry, noise)[:3]

    def explore(self, observations: Sequence[tf.Tensor], carry: tf.Tensor, noise: tf.Tensor | None) -> Tensors:
        """What `choose` and `score` give, from one pass."""
        features, values, carry = self.look(observations, carry)
        parameters = self.head(features)
        actions = self.head.mode(parameters) if noise is None else self.head.sample(features, parameters, noise)
        return actions, self.head.to_env(actions), carry, self.head.log_prob(parameters, actions), values

    def score(self, observations: Sequence[tf.Tensor], carry: tf.Tensor, actions: tf.Tensor) -> Tensors:
        """The actions' log-probabilities, [B], and the observations' values, [B, S]."""
        features, values, _ = self.look(observations, carry)
        return self.head.log_prob(self.head(features), actions), values

    # For losses. `observations` are a minibatch's `inputs`.

    def parameters(self, observations: Sequence[tf.Tensor]) -> tf.Tensor:
        """The action distribution's parameters, [B, P]."""
        return self.head(self.encode(observations))

    def values(self, observations: Sequence[tf.Tensor]) -> tf.Tensor:
        """[B, S]."""
        return self._value(self._bodies[-1]["torso"](self.reader(observations)))

    def parameters_and_values(self, observations: Any) -> Tensors:
        features = self._encode(observations)
        return self.head(features[0]), self._value(features[-1])

    def samples(self, segment: Segment, **columns: np.ndarray) -> Samples:
        """Minibatches of a segment's observations, and of these fields of a `Minibatch`."""
        read, auxiliary = self.read(segment), self.auxiliary

        def minibatch(rows: np.ndarray) -> Minibatch:
            own = auxiliary.arguments(functools.partial(auxiliary.maker.of_segment, segment, rows)) if auxiliary else ()
            return Minibatch(read(rows), auxiliary=own, **{name: column[rows] for name, column in columns.items()})

        return Samples(segment.steps, minibatch)

    def per_sample(self, loss: Loss) -> Loss:
        """The loss of each sample, from that of each step. They differ for a policy that trains on sequences."""
        return loss

    def read(self, segment: Segment) -> Read:
        """Images are fetched for each minibatch. Anything else is small, and is prepared once for all epochs."""
        if self.reader.has_images:
            return lambda rows: self.reader.take(segment.observations, rows)
        chunks = (slice(start, min(start + _CHUNK, segment.size)) for start in range(0, segment.size, _CHUNK))
        parts = zip(*(self.reader.arrays(segment.observations[rows]) for rows in chunks), strict=True)
        arrays = [np.concatenate(part) for part in parts]
        return lambda rows: tuple(array[rows] for array in arrays)
