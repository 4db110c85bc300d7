"""DBAC's own bonus, for those who ask an agent about it. In training, the learner works it out for each batch."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from tfrl.nets.steps import Steps
from tfrl.ops import losses
from tfrl.policies.dbac import BottleneckPolicy
from tfrl.rewards.bonus import Bonus
from tfrl.runtime.backend import tf
from tfrl.runtime.graphs import Compiled


class InformationGain(Bonus):
    """KL(q(z|s, a) ‖ N(0, I)) of the policy's bottleneck (Bai et al. 2021). It has no weights of its own."""

    name = "db"

    def build(self) -> None:
        self._kl = Compiled(self._kl_graph, any_batch=True)

    def reward(self, steps: Steps) -> np.ndarray:
        return self._kl(self.reader.arrays(steps.observations), self._policy.as_chosen(steps.actions))

    def features(self, observations: np.ndarray) -> np.ndarray:
        return self._features(self.reader.arrays(observations))

    def encode(self, inputs: Sequence[tf.Tensor]) -> tf.Tensor:
        return self._policy.encode(inputs)

    @property
    def _policy(self) -> BottleneckPolicy:
        return cast(BottleneckPolicy, self.context.policy())

    def _kl_graph(self, inputs: Sequence[tf.Tensor], actions: tf.Tensor) -> tf.Tensor:
        return losses.kl_from_standard_normal(*self._policy.compress(self.encode(inputs), actions))
