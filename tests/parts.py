"""The inside of a small agent, for tests of its maths."""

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


def transitions(segment):
    return segment.observations[: segment.size], flat(segment.executed), segment.observations[flat(segment.next_rows)]
