"""An iteration in which every rank sends its gradients to rank 0, which applies each rank's in turn."""

from typing import cast

import numpy as np

from tfrl.config.settings.run import RolloutSettings
from tfrl.core.data import Metrics, average
from tfrl.learners import AsynchronousLearner
from tfrl.training.rounds.on_policy import Iteration, OnPolicyRound
from tfrl.world import Roles, SoloWorld


class AsynchronousRound(OnPolicyRound):
    """The ranks meet only between iterations, to pool their statistics, train any bonus, log and save."""

    def _learn(self, now: Iteration) -> Metrics:
        learner, alone = cast(AsynchronousLearner, self._model.learner), SoloWorld()
        steps: list[Metrics] = []

        def produce(part: int) -> tuple[int, np.ndarray]:
            batch = self._make_batch(now, self._collect(now, part), alone)
            with now.stopwatch.part("update"):
                return learner.steps, learner.gradient(batch)

        def consume(message: tuple[int, np.ndarray]) -> None:
            made_at, gradient = message
            staleness = learner.steps - made_at
            with now.stopwatch.part("update"):
                steps.append(learner.apply(gradient, now.fraction_done) | {"staleness": staleness})

        roles = Roles(produce, consume, learner.position, learner.adopt)
        self._world.exchange(
            roles, [self._job.layout.segments] * self._world.size, self._job.config[RolloutSettings].queue_size
        )
        return self._follow_rank_zero(average(steps))
