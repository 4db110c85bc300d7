"""Two ways to act through a rollout, and to say afterwards what the policy made of it."""

from typing import Protocol

import numpy as np

from tfrl.backend import tf
from tfrl.data import Table, flat
from tfrl.graphs import Compiled
from tfrl.mirror import Mirrored
from tfrl.nets.policy import ActorCritic

_BLOCK = 256  # rows scored at once: always so many, so that one graph serves


class Explorer(Protocol):
    def start(self) -> None:
        """Begins a rollout with the policy as it is now."""

    def act(self, observations: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, ...]:
        """Sampled actions, and the same as the environment takes them."""

    def score(self, observations: Table, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log-probabilities of a segment's [T, N] actions, and the values of all its rows."""


def make_explorer(policy: ActorCritic) -> Explorer:
    return LightExplorer(policy) if policy.prefers_xla else HeavyExplorer(policy)


class HeavyExplorer:
    """Gets everything from one pass, since the arithmetic of convolutions outweighs the cost of the call."""

    def __init__(self, policy: ActorCritic) -> None:
        self._policy = policy
        self._explore = Compiled(policy.explore)
        self._values = Compiled(policy.values, any_batch=True)

    def start(self) -> None:
        self._scores: list[list[np.ndarray]] = []

    def act(self, observations: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, ...]:
        actions, executed, *scores = self._explore(self._policy.reader.arrays(observations), noise)
        self._scores.append(scores)
        return actions, executed

    def score(self, observations: Table, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        log_probs, values = map(np.array, zip(*self._scores, strict=True))
        others = self._values.joined(self._policy.reader.arrays(observations[log_probs.size :]))
        return log_probs, np.concatenate([flat(values), others])


class LightExplorer:
    """Only samples while it acts, in NumPy, and scores the whole rollout afterwards."""

    def __init__(self, policy: ActorCritic) -> None:
        self._policy = policy
        self._sample = Mirrored(lambda observations, noise: policy.explore(observations, noise)[:2])
        self._score = Compiled(self._score_graph, xla=True)

    def start(self) -> None:
        self._sample.refresh()

    def act(self, observations: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, ...]:
        return self._sample(self._policy.reader.arrays(observations), noise)

    def score(self, observations: Table, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        taken, count, read = flat(actions), len(observations), self._policy.reader.arrays
        size = min(_BLOCK, 2 * len(taken))
        blocks = np.minimum(np.arange(-(-count // size) * size), count - 1).reshape(-1, size)
        scores = [self._score(read(observations[rows]), taken.take(rows, axis=0, mode="clip")) for rows in blocks]
        log_probs, values = map(np.concatenate, zip(*scores, strict=True))
        return log_probs[: len(taken)].reshape(actions.shape[:2]), values[:count]

    def _score_graph(self, observations: tuple[tf.Tensor, ...], actions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        parameters, values = self._policy.parameters_and_values(observations)
        return self._policy.head.log_prob(parameters, actions), values
