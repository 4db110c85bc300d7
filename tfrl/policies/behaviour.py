"""What the policies of the off-policy learners have in common."""

from collections.abc import Sequence

import numpy as np

from tfrl.policies.policy import Policy, Tensors
from tfrl.runtime.backend import tf

_KEEP = 2.0  # in place of a random action: the policy's own stands
_OVERWHELMING = 1e30  # added to a value, it makes that action the best


class BehaviourPolicy(Policy):
    """A policy whose noise can replace any action by a uniformly random one."""

    usual_randomness = 0.0  # the chance of that, once training has settled
    longest_hold = 1  # the most steps for which training keeps one draw of noise

    def perturbation(self, generator: np.random.Generator, randomness: np.ndarray) -> np.ndarray:
        """Noise for as many actions, each of which is random with its chance in `randomness`."""
        raise NotImplementedError

    def as_chosen(self, actions: np.ndarray) -> np.ndarray:
        """An environment's actions as a replay holds them."""
        raise NotImplementedError

    def noise(self, generator: np.random.Generator, count: int) -> np.ndarray:
        return self.perturbation(generator, np.full(count, self.usual_randomness))

    def explore(self, observations: Sequence[tf.Tensor], carry: tf.Tensor, noise: tf.Tensor | None) -> Tensors:
        """What `choose` gives, and then from a policy that has them, the values of all actions."""
        raise NotImplementedError

    def choose(self, observations: Sequence[tf.Tensor], carry: tf.Tensor, noise: tf.Tensor | None = None) -> Tensors:
        return self.explore(observations, carry, noise)[:3]


def perturbed_entries(
    generator: np.random.Generator, randomness: np.ndarray, size: int, std: float = 1.0
) -> np.ndarray:
    """Noise for continuous actions, [count, 2, size]: normal draws, and the random action if there is to be one."""
    shape = (len(randomness), size)
    is_random = generator.random(len(randomness)) < randomness
    instead = np.where(is_random[:, None], generator.uniform(-1, 1, shape), _KEEP)
    return np.stack([std * generator.standard_normal(shape), instead], axis=1).astype(np.float32)


def unless_replaced(actions: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
    """The actions, or the random ones that this noise has for them."""
    return tf.where(noise[:, 1] < _KEEP, noise[:, 1], actions)


def perturbed_values(
    generator: np.random.Generator, randomness: np.ndarray, actions: int, temperature: float = 0.0
) -> np.ndarray:
    """Noise to add to values, [count, actions]. Gumbel draws give a softmax, and one huge entry a random action."""
    count = len(randomness)
    noise = temperature * generator.gumbel(size=(count, actions))
    is_random = generator.random(count) < randomness
    noise[np.arange(count), generator.integers(actions, size=count)] += _OVERWHELMING * is_random
    return noise.astype(np.float32)
