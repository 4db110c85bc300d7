"""Which round trains a job."""

from tfrl.job.job import Job
from tfrl.model.model import Model
from tfrl.training.rounds.episodic import EpisodicRound
from tfrl.training.rounds.on_policy import OnPolicyRound
from tfrl.training.rounds.round import Round


def make_round(job: Job, model: Model) -> Round:
    return job.config.algorithm.call("round", job, model)


def segments_or_episodes(job: Job, model: Model) -> Round:
    return (EpisodicRound if "monte_carlo" in job.config.tags else OnPolicyRound)(job, model)
