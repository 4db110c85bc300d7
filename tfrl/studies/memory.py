"""How much memory to set aside for a run that has not started."""

from collections.abc import Sequence

from tfrl.config.catalog import SettingsSource
from tfrl.job.job import Job, prepare
from tfrl.job.memory_estimate import GB, PlannedWorld, memory_per_rank, observation_bytes

# Slurm kills a job at its limit, and the estimate leaves out what the ranks of a host share of their libraries.
_MARGIN, _SPARE = 1.3, 0.5 * GB


def planned_job(layers: Sequence[SettingsSource], ranks: int) -> Job:
    """As rank 0 would prepare it, with its environments closed again."""
    job = prepare(layers, PlannedWorld(ranks))
    job.envs.close()
    return job


def estimate(job: Job) -> dict[str, float]:
    """A rank's bytes, by use."""
    return memory_per_rank(job.config, job.layout, observation_bytes(job.envs.observation_space), job.envs)


def memory_to_request(job: Job) -> float:
    """Bytes for each rank."""
    return _MARGIN * sum(estimate(job).values()) + _SPARE
