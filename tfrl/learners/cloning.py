"""Behaviour cloning: maximum likelihood of an expert's actions."""

from collections.abc import Iterator, Sequence

import numpy as np

from tfrl.core.data import Demonstrations, average
from tfrl.nets.observations import ObservationReader
from tfrl.optim.adam import Adam
from tfrl.optim.objective import Objective, Terms
from tfrl.policies.actor_critic import ActorCritic
from tfrl.runtime.backend import tf
from tfrl.world import World


def clone_behaviour(
    policy: ActorCritic,
    reader: ObservationReader,
    expert: Demonstrations,
    world: World,
    random: np.random.Generator,
    *,
    epochs: int,
    batch_size: int,
    step_size: float,
) -> Iterator[float]:
    """Trains the actor, yielding each epoch's mean negative log likelihood.

    Every rank holds all the demonstrations and the same generator, and takes its share of each minibatch.
    """

    def terms(arrays: Sequence[tf.Tensor], targets: tf.Tensor) -> Terms:
        return {"loss": -policy.head.log_prob(policy.parameters(arrays), targets)}

    mine = expert.observations[world.rank :: world.size]
    chunks = (mine[start : start + batch_size] for start in range(0, len(mine), batch_size))
    reader.measure(chunks, world, images=not reader.is_measured)

    adam = Adam(Objective("cloning", terms, policy.actor.variables, world, xla=policy.prefers_xla))
    targets = policy.head.from_env(expert.actions)
    for _ in range(epochs):
        steps = []
        for minibatch in np.array_split(random.permutation(len(targets)), -(-len(targets) // batch_size)):
            rows = minibatch[world.rank :: world.size]
            steps.append(adam.step(policy.reader.arrays(expert.observations[rows]), targets[rows], step_size=step_size))
        yield average(steps)["loss"]
