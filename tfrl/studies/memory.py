"""How much memory to set aside for a run that has not started."""

from collections.abc import Sequence

from tfrl.config.catalog import SettingsSource
from tfrl.config.settings.off_policy import ReplaySettings
from tfrl.job.job import Job, prepare
from tfrl.job.memory_estimate import GB, LEARNERS_REPLAY, PlannedWorld, memory_per_rank, observation_bytes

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
    """Bytes for each rank. A job that resumes holds its replay twice while it loads it."""
    uses = estimate(job)
    is_saved = "replay" in job.config.tags and job.config[ReplaySettings].save_replay
    loaded = uses.get("replay", 0.0) + uses.get(LEARNERS_REPLAY, 0.0) if is_saved else 0.0
    return _MARGIN * sum(uses.values()) + loaded + _SPARE
