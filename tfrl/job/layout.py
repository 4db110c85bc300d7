"""How a job's environments, steps and replay are laid out over its ranks."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Any

from tfrl.config.catalog import SETTINGS
from tfrl.config.defaults import MAIN_JOB_KIND
from tfrl.config.registry import find_algorithm
from tfrl.config.resolve import Config
from tfrl.config.settings.algorithms import ACKTRSettings, PPOSettings, TRPOSettings
from tfrl.config.settings.run import RolloutSettings
from tfrl.core.errors import InputError
from tfrl.world import share


@dataclass(frozen=True)
class Layout:
    ranks: int
    acting_ranks: int  # the last so many; all but rank 0 if that only learns
    total_envs: int
    steps: int  # of each environment in a segment
    segments: int  # in an iteration

    @property
    def most_local_envs(self) -> int:
        return -(-self.total_envs // self.acting_ranks)

    def envs_of(self, rank: int) -> range:
        """The global indices of the environments that a rank steps."""
        place = rank - (self.ranks - self.acting_ranks)
        return share(self.total_envs, place, self.acting_ranks) if place >= 0 else range(0)

    def replays_of(self, rank: int) -> range:
        """The environments whose past a rank keeps."""
        if self.acting_ranks == self.ranks:
            return self.envs_of(rank)
        return range(0 if rank else self.total_envs)


def default_num_envs(algo: str, ranks: int) -> int:
    algorithm = find_algorithm(algo)
    return max(algorithm.num_envs, _acting_ranks(set(algorithm.tags), ranks))


def default_batch(given: Mapping[str, Any], env_tags: Set[str], ranks: int) -> dict[str, int]:
    """The defaults that depend on the ranks. The main job has many short segments, to share out well."""
    algo = given.get("algo", "ppo")
    if algo not in ("ppo", "trpo") or not {"dmc", "pixels"} <= env_tags:
        return {"num_envs": default_num_envs(algo, ranks)}
    usual, steps = (SETTINGS[name].default_for(set(MAIN_JOB_KIND.split())) for name in ("num_envs", "nsteps_per_seg"))
    envs = (given.get("envs_per_process") or 0) * ranks or given.get("num_envs") or max(usual, ranks)
    if algo == "trpo":
        batch = max(usual * steps // ranks, steps)
        return {"num_envs": envs, "timesteps_per_batch": batch, "vf_batch_size": max(256 // ranks, 1)}
    return {"num_envs": envs, "nsteps_per_seg": min(max(usual * steps // envs, steps), 128)}


def make_layout(config: Config, ranks: int) -> Layout:
    rollout, acting = config[RolloutSettings], _acting_ranks(set(config.tags), ranks)
    total_envs = rollout.envs_per_process * acting if rollout.envs_per_process else rollout.num_envs
    if total_envs is None:
        raise InputError("give num_envs or envs_per_process a number")
    if total_envs < acting:
        kind = "ranks" if acting == ranks else "acting ranks"
        raise InputError(f"num_envs is {total_envs}, but each of the {acting} {kind} needs an environment")
    if rollout.nlumps > total_envs // acting:
        raise InputError(f"nlumps is {rollout.nlumps}, but a rank has only {total_envs // acting} environments")
    steps, segments = rollout.nsteps_per_seg, rollout.nsegs_per_env
    if "natural" in config.tags:
        natural = config[TRPOSettings] if "trpo" in config.tags else config[ACKTRSettings]
        steps, segments = -(-natural.timesteps_per_batch * ranks // total_envs), 1
    elif "off_policy" in config.tags:
        segments = -(-rollout.steps_per_iteration // (total_envs * steps))
    elif PPOSettings in config.sections:
        steps, segments = steps * segments, 1
    return Layout(ranks, acting, total_envs, steps, segments)


def _acting_ranks(tags: set[str], ranks: int) -> int:
    return max(1, ranks - 1) if "actors" in tags else ranks
