"""The inside of a small agent, for tests of its maths."""

import tfrl
from tfrl.data import Batch, flat
from tfrl.randomness import Key
from tfrl.training.collector import Collector
from tfrl.training.on_policy import estimate_advantages
from tfrl.training.progress import Stopwatch


def small(kind, env, **settings):
    """An agent with tiny networks and batches."""
    return getattr(tfrl, kind)(env=env, config="debug", **settings)


def first_batch(agent):
    """The agent's model, and a batch that its policy has just collected."""
    job, model = agent._job, agent._model
    collector = Collector(job.envs, job.env_indices, model.policy, job.steps, model.frame_stack)
    model.reader.measure(collector.wander(8, seed=0), job.world, images=True)
    collector.reset()
    model.mixer.start_episodes(job.envs.num_envs)
    segment = collector.collect(Key(0, 0, job.env_indices, job.total_envs), Stopwatch()).segment
    return model, Batch(segment, *estimate_advantages(segment, model.mixer.mix(segment)[0], lam=0.95))


def transitions(segment):
    return segment.observations[: segment.size], flat(segment.executed), segment.observations[flat(segment.next_rows)]
