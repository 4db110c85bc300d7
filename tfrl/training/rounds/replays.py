"""The replay that a job's settings ask for."""

from tfrl.config.settings.environment import EnvSettings
from tfrl.config.settings.off_policy import QSettings, ReplaySettings
from tfrl.config.settings.policy import PolicySettings
from tfrl.config.settings.run import RewardSettings, RunSettings
from tfrl.core.errors import InputError
from tfrl.job.job import Job
from tfrl.job.validation import target_settings
from tfrl.replay.sampling import Priorities, Replay
from tfrl.replay.store import Store
from tfrl.replay.transforms import HindsightTransform, NStepTransform, SequenceTransform, WindowTransform


def make_replay(job: Job, horizon: int = 0) -> Replay:
    """This rank's part of it. A learner without a replay gets one that only holds the steps under way."""
    config, reading = job.config, job.config.algorithm.call("replay", job, horizon)
    stack = config[EnvSettings].frame_stack if "pixels" in config.tags else 1
    # With the slots that close episodes, a segment fills at most twice its steps.
    size = least = 2 * job.layout.steps + reading.extent.before + reading.extent.after + stack + 1
    priorities = None
    if "replay" in config.tags:
        settings = config[ReplaySettings]
        size = max(size, -(-settings.buffer_size // job.layout.total_envs))
        if settings.prioritized:
            priorities = Priorities(settings.priority_alpha, settings.priority_beta, settings.priority_epsilon)
    store = Store(job.layout.replays_of(job.world.rank), min(size, least + 2 * _steps_of_an_env(job)), stack)
    return Replay(store, reading, priorities, largest_size=size)


def _steps_of_an_env(job: Job) -> int:
    """In the whole run, as far as it is planned. A replay that is asked for more grows."""
    layout = job.layout
    return job.config[RunSettings].num_timesteps // layout.total_envs + layout.steps * layout.segments


def transitions(job: Job, horizon: int) -> NStepTransform:
    config = job.config
    n, discount = target_settings(config).n_step, config[RewardSettings].gamma
    if job.goal_reward and horizon:
        raise InputError("her cannot relabel a learner's window of steps; set her to 0")
    if job.goal_reward:
        return HindsightTransform(n, discount, config[ReplaySettings].her_goals, job.goal_reward)
    return WindowTransform(n, discount, horizon) if horizon else NStepTransform(n, discount)


def unrolled_transitions(job: Job, horizon: int) -> NStepTransform:
    """With the actions and rewards between a transition's two observations, and only for a `horizon` with more."""
    reads_reward = job.config[PolicySettings].critic_reads_reward
    if job.goal_reward and reads_reward:
        raise InputError("her cannot relabel the rewards that critic_reads_reward shows; set one of them to 0")
    if job.goal_reward:
        return transitions(job, horizon)
    n, discount = target_settings(job.config).n_step, job.config[RewardSettings].gamma
    return WindowTransform(n, discount, horizon or n, with_observations=horizon > 0, with_previous_rewards=reads_reward)


def sequences(job: Job, _: int) -> NStepTransform:
    config = job.config
    method, length = config[QSettings], config[PolicySettings].sequence_length
    stride = config[ReplaySettings].sequence_stride or length
    return SequenceTransform(method.n_step, config[RewardSettings].gamma, method.burn_in, length, stride)
