"""The inside of a small agent, for tests of its maths."""

import numpy as np

import tfrl
from tfrl.core.data import Batch, flat
from tfrl.job.progress import Stopwatch
from tfrl.training.rounds.on_policy import Iteration, estimate_advantages


def small(kind, env, **settings):
    """An agent with tiny networks and batches."""
    return getattr(tfrl, kind)(env=env, config="debug", **settings)


def first_batch(agent):
    """The agent's model, and a batch that its policy has just collected."""
    model, training = agent._model, agent._trainer._round
    model.reader.measure(training._runner.random_rollout(8, seed=0), model.world, images=True)
    training.start()
    segment = next_segment(agent)
    return model, Batch(segment, *estimate_advantages(segment, model.mixer.mix(segment, model.world), lam=0.95))


def next_segment(agent, part=0):
    return agent._trainer._round._collect(Iteration(0, 0.0, Stopwatch()), part)


def replay_of(agent):
    return agent._trainer._round.replay


def transitions(segment):
    return segment.observations[: segment.size], flat(segment.executed), segment.observations[flat(segment.next_rows)]


def gaussian_kl(mean, std, other_mean, other_std):
    """KL(N(mean, std) ‖ N(other_mean, other_std)), for Gaussians that are diagonal along the last axis."""
    return np.sum(np.log(other_std / std) + (std**2 + (mean - other_mean) ** 2) / (2 * other_std**2) - 0.5, axis=-1)
