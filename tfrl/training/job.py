"""From layers of settings to a job that is ready to train: its configuration and this rank's environments."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium

from tfrl.config.algorithms import A2CSettings, ACKTRSettings, GAILSettings, OptionSettings, PPOSettings, TRPOSettings
from tfrl.config.catalog import Layer
from tfrl.config.environment import CUSTOM, EnvSettings
from tfrl.config.policy import PolicySettings
from tfrl.config.resolve import Config, merge, resolve
from tfrl.config.run import RolloutSettings, RunSettings
from tfrl.data import Demonstrations, State
from tfrl.envs import EnvBatch, env_traits, make_batch
from tfrl.envs.gym.making import is_factory
from tfrl.errors import InputError
from tfrl.rewards.demonstrations import ExpertDataset, read_demonstrations
from tfrl.spaces import require_same_spaces, space_traits
from tfrl.training.lumps import Lumps
from tfrl.training.memory import BatchShape, guess_observation_bytes, memory_per_rank, observation_bytes, require_memory
from tfrl.world import World, share


@dataclass(frozen=True)
class Job:
    config: Config
    world: World
    envs: EnvBatch
    env_indices: range  # the global indices of `envs`
    total_envs: int
    steps: int  # of each environment in a segment
    segments: int  # in an iteration
    eval_source: Any  # the factory or instance that evaluation uses, if the env has no id
    backgrounds: State  # the files that training and evaluation show
    expert: Demonstrations | None


@dataclass(frozen=True)
class Plan:
    """What the settings decide before any environment exists."""

    layers: Sequence[Layer]
    config: Config  # lacks what depends on the spaces
    shape: BatchShape


def make_plan(layers: Sequence[Layer], world: World, source: Any = None) -> Plan:
    traits = set(env_traits(merge(layers), source))
    if source is not None and not is_factory(source):
        traits.add("instance")
    layers = [_default_env_count(merge(layers).get("algo", "ppo"), traits, source, world), *layers]
    config = resolve(layers, traits, undecided={"images", "continuous"})
    return Plan(layers, config, _batch_shape(config, world))


def prepare(layers: Sequence[Layer], world: World, source: Any = None, eval_source: Any = None) -> Job:
    """`source` is a factory or an instance, to be used instead of the `env` setting."""
    plan = make_plan(layers, world, source)
    draft, shape = plan.config, plan.shape
    require_memory(memory_per_rank(draft, shape, guess_observation_bytes(draft[EnvSettings])), world)
    indices = share(shape.total_envs, world.rank, world.size)
    with contextlib.ExitStack() as on_failure:
        envs = _make_envs(draft, indices, source)
        on_failure.callback(envs.close)
        traits = space_traits(envs.observation_space, envs.action_space, draft[PolicySettings].torso)
        config = resolve(plan.layers, draft.env_traits | traits)
        _refuse_misfits(config, envs.action_space)
        require_memory(memory_per_rank(config, shape, observation_bytes(envs.observation_space)), world)
        eval_source = source if eval_source is None else eval_source
        backgrounds = {"training": envs.files, "evaluation": _try_evaluation(config, envs, eval_source)}
        expert = _read_expert(config, envs)
        on_failure.pop_all()
    return Job(
        config, world, envs, indices, shape.total_envs, shape.steps, shape.segments, eval_source, backgrounds, expert
    )


def env_layers(layers: Sequence[Layer], env: Any) -> tuple[list[Layer], Any]:
    """The layers and the source for an `env` that is an id, a factory, an instance, or None for the layers' own."""
    if env is None:
        return list(layers), None
    is_id = isinstance(env, str)
    fitted = []
    for layer in layers:
        # How a saved agent's observations were made says nothing about an env of the other sort.
        if layer.kind == "saved" and is_id == (layer.values["env"] == CUSTOM):
            stale = {*EnvSettings.declared(), *([] if is_id or is_factory(env) else ["num_envs", "envs_per_process"])}
            layer = Layer({name: value for name, value in layer.values.items() if name not in stale}, layer.kind)
        fitted.append(layer)
    return [*fitted, Layer({"env": env if is_id else CUSTOM})], None if is_id else env


def default_num_envs(algo: str, ranks: int) -> int:
    return max(16 if algo == "a2c" else 8, ranks)


def _default_env_count(algo: str, traits: set[str], source: Any, world: World) -> Layer:
    if "instance" in traits:
        return Layer(
            {"envs_per_process": source.num_envs if isinstance(source, gymnasium.vector.VectorEnv) else 1}, "preset"
        )
    return Layer({"num_envs": default_num_envs(algo, world.size)}, "preset")


def _batch_shape(config: Config, world: World) -> BatchShape:
    rollout = config[RolloutSettings]
    total_envs = rollout.envs_per_process * world.size if rollout.envs_per_process else rollout.num_envs
    if total_envs is None:
        raise InputError("give num_envs or envs_per_process a number")
    if total_envs < world.size:
        raise InputError(f"num_envs is {total_envs}, but each of the {world.size} ranks needs an environment")
    if rollout.nlumps > total_envs // world.size:
        raise InputError(f"nlumps is {rollout.nlumps}, but a rank has only {total_envs // world.size} environments")
    steps, segments = rollout.nsteps_per_seg, rollout.nsegs_per_env
    if "natural" in config.traits:
        natural = config[TRPOSettings] if "trpo" in config.traits else config[ACKTRSettings]
        steps, segments = -(-natural.timesteps_per_batch * world.size // total_envs), 1
    if PPOSettings in config.sections:
        steps, segments, ppo = steps * segments, 1, config[PPOSettings]
        if ppo.minibatch_count(total_envs * steps) > total_envs * steps:
            raise InputError(f"nminibatches is {ppo.nminibatches}, but a batch has only {total_envs * steps} steps")
    if "monte_carlo" in config.traits and config[A2CSettings].baseline == "leave_one_out" and total_envs < 2:
        raise InputError("baseline leave_one_out needs at least 2 environments, to compare their episodes")
    return BatchShape(total_envs, -(-total_envs // world.size), steps, segments)


def _refuse_misfits(config: Config, action_space: gymnasium.Space) -> None:
    if "option_ppo" in config.traits:
        if "continuous" not in config.traits:
            raise InputError(f"option_ppo needs continuous actions, not {action_space}; use ppo")
        if config[PolicySettings].use_sde or config[PolicySettings].squash_output:
            raise InputError("option_ppo takes neither use_sde nor squash_output")
        config[OptionSettings].slice_sizes(gymnasium.spaces.flatdim(action_space))


def _make_envs(config: Config, indices: range, source: Any) -> EnvBatch:
    count = config[RolloutSettings].nlumps
    parts = (share(len(indices), lump, count) for lump in range(count))
    lumps = [
        make_batch(config[EnvSettings], indices[part.start : part.stop], config[RunSettings].seed, source=source)
        for part in parts
    ]
    return lumps[0] if count == 1 else Lumps(lumps)


def _try_evaluation(config: Config, envs: EnvBatch, source: Any) -> list[str]:
    """Finds out now, not after hours, whether evaluation can run. Returns its background files."""
    settings, run = config[EnvSettings], config[RunSettings]
    if not run.eval_freq and not settings.eval_resource_files:
        return []
    with contextlib.closing(make_batch(settings, [0], run.seed, evaluation=True, source=source)) as trial:
        require_same_spaces(envs, trial)
        return trial.files


def _read_expert(config: Config, envs: EnvBatch) -> Demonstrations | None:
    if "gail" not in config.traits:
        return None
    gail = config[GAILSettings]
    dataset = ExpertDataset(gail.expert_dataset, gail.traj_limitation, gail.allow_pickle)
    return read_demonstrations(dataset, envs.observation_space, envs.action_space)
