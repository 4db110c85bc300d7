"""What the policies of the off-policy learners have in common."""

from collections.abc import Sequence

import numpy as np

from tfrl.policies.policy import Policy, Tensors
from tfrl.runtime.backend import tf


class BehaviourPolicy(Policy):
    """A policy whose noise can replace any action by a uniformly random one."""

    usual_randomness = 0.0  # the chance of that, once training has settled

    def perturbation(self, generator: np.random.Generator, randomness: np.ndarray) -> np.ndarray:
        """Noise for as many actions, each of which is random with its chance in `randomness`."""
        raise NotImplementedError

    def noise(self, generator: np.random.Generator, count: int) -> np.ndarray:
        return self.perturbation(generator, np.full(count, self.usual_randomness))

    def explore(self, observations: Sequence[tf.Tensor], carry: tf.Tensor, noise: tf.Tensor | None) -> Tensors:
        """What `choose` gives, and then from a policy that has them, the values of all actions."""
        raise NotImplementedError

    def choose(self, observations: Sequence[tf.Tensor], carry: tf.Tensor, noise: tf.Tensor | None = None) -> Tensors:
        return self.explore(observations, carry, noise)[:3]
