"""From layers of settings to a job that is ready to train: its configuration and this rank's environments."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium

from tfrl.config.catalog import SettingsSource
from tfrl.config.consent import load_plugin
from tfrl.config.plugins import anchored, is_reference, without_home
from tfrl.config.released import chosen_names, own_defaults, presets_of, with_own_presets
from tfrl.config.resolve import Config, merge, resolve
from tfrl.config.settings.environment import CUSTOM, EnvSettings
from tfrl.config.settings.off_policy import ExpertSettings
from tfrl.config.settings.policy import PolicySettings
from tfrl.config.settings.run import RolloutSettings, RunSettings
from tfrl.config.settings.tracking import TrackingSettings
from tfrl.core.data import Demonstrations, State
from tfrl.core.errors import InputError
from tfrl.core.spaces import require_same_spaces, space_tags
from tfrl.envs import EnvBatch, env_tags, make_batch
from tfrl.envs.concat import ConcatBatch, EmptyBatch
from tfrl.envs.dmc.ids import named_if_task
from tfrl.envs.gym.atari import require_saveable_emulator
from tfrl.envs.gym.goals import GoalReward, goal_reward
from tfrl.envs.gym.making import copies_of, is_factory
from tfrl.envs.gym.prepared import settings_if_prepared, without_second_preprocessing
from tfrl.envs.scenes import try_scenes
from tfrl.job.layout import Layout, default_batch, make_layout
from tfrl.job.memory_estimate import guess_observation_bytes, memory_per_rank, observation_bytes, require_memory
from tfrl.job.provenance import Sources, read_code, read_data
from tfrl.job.validation import (
    refuse_idle_settings,
    validate_batches,
    validate_spaces,
    warn_of_flattened_images,
    warn_of_idle_convolutions,
)
from tfrl.rewards.demonstrations import ExpertDataset, read_demonstrations
from tfrl.rundir.checkpoints import Checkpoints
from tfrl.world import World, share

_KIND = ("algo", "env")


@dataclass(frozen=True)
class Job:
    config: Config
    world: World
    envs: EnvBatch
    env_indices: range  # the global indices of `envs`
    layout: Layout
    eval_source: Any  # the factory or instance that evaluation uses, if the env has no id
    sources: Sources  # the content of its code, model and data
    expert: Demonstrations | None
    goal_reward: GoalReward | None  # for hindsight replay
    chosen: frozenset[str]  # the settings that the run's first command did not leave to their defaults
    presets: State | None  # what that command's presets chose, if it is known

    @property
    def backgrounds(self) -> dict[str, list[str]]:
        """The files that training and evaluation show."""
        return {use: list(self.sources[use]) for use in ("training", "evaluation")}


@dataclass(frozen=True)
class Plan:
    """What the settings decide before any environment exists."""

    layers: Sequence[SettingsSource]
    config: Config  # lacks what depends on the spaces
    layout: Layout


def make_plan(layers: Sequence[SettingsSource], world: World, source: Any = None) -> Plan:
    tags = set(env_tags(merge(layers), source))
    if source is not None and not is_factory(source):
        tags.add("instance")
    layers = without_second_preprocessing(layers, source)
    default_count = _default_batch(merge(layers), tags, source, world)
    plan = _plan([default_count, *layers], tags, world)
    is_vector = isinstance(source, gymnasium.vector.VectorEnv)
    if is_vector and len(plan.layout.envs_of(world.size - 1)) != source.num_envs:
        # A vector's size cannot be changed, so it overrules a preset's.
        place = max((place + 1 for place, layer in enumerate(layers) if layer.kind == "preset"), default=0)
        plan = _plan([*layers[:place], default_count, *layers[place:]], tags, world)
    validate_batches(plan.config, plan.layout)
    return plan


def _plan(layers: Sequence[SettingsSource], tags: set[str], world: World) -> Plan:
    config = resolve(layers, tags, undecided={"images", "continuous", "goals"})
    return Plan(layers, config, make_layout(config, world.size))


def prepare(
    layers: Sequence[SettingsSource],
    world: World,
    source: Any = None,
    eval_source: Any = None,
    is_recorded: bool = True,
) -> Job:
    """`source` is a factory or an instance in place of the `env` setting. Only a recorded job describes it."""
    started = world.broadcast(_started_run(layers) if world.rank == 0 else None)
    chosen = frozenset(started.get("chosen", ())) if started else chosen_names(layers)
    presets = started.get("presets") if started else presets_of(layers)
    plan = make_plan(_resumed(started, layers, world) if started else layers, world, source)
    draft, layout = plan.config, plan.layout
    refuse_idle_settings(draft, plan.layers)
    draft[TrackingSettings].require_client()
    if "atari" in draft.tags:
        require_saveable_emulator()
    require_memory(memory_per_rank(draft, layout, guess_observation_bytes(draft[EnvSettings])), world)
    indices = layout.envs_of(world.rank)
    sources = read_code(draft.values(), source if is_recorded else None) if world.rank == 0 else {}
    with contextlib.ExitStack() as on_failure:
        envs = _make_envs(draft, indices, source)
        on_failure.callback(envs.close)
        tags = space_tags(envs.observation_space, envs.action_space, draft[PolicySettings].torso)
        config = resolve(plan.layers, draft.env_tags | tags)
        validate_spaces(config, envs.action_space)
        refuse_idle_settings(config, plan.layers)
        warn_of_idle_convolutions(config, layers)
        warn_of_flattened_images(config, envs.observation_space)
        require_memory(memory_per_rank(config, layout, observation_bytes(envs.observation_space), envs), world)
        eval_source = _evaluation_source(config, source) if eval_source is None else eval_source
        backgrounds = {"training": envs.files, "evaluation": _try_evaluation(config, envs, eval_source)}
        expert = _read_expert(config, envs)
        rewards = goal_reward(config[EnvSettings], source) if "her" in config.tags else None
        if world.rank == 0:
            sources |= read_data(backgrounds, config.values().get("expert_dataset", ""), expert)
        sources = world.broadcast(sources)
        on_failure.pop_all()
    return Job(config, world, envs, indices, layout, eval_source, sources, expert, rewards, chosen, presets)


def env_layers(layers: Sequence[SettingsSource], env: Any) -> tuple[list[SettingsSource], Any]:
    """The layers and the source for an `env` that is an id, a factory, an instance, or None for the layers' own."""
    if env is None:
        return list(layers), None
    env = named_if_task(env)
    is_id = isinstance(env, str)
    if is_reference(env):
        load_plugin("env", env := anchored(env, Path()))
    fitted = []
    for layer in layers:
        # How a saved agent's observations were made says nothing about an env of the other sort.
        if layer.kind == "saved" and is_id == (layer.values["env"] == CUSTOM):
            stale = {*EnvSettings.declared(), *([] if is_id or is_factory(env) else ["num_envs", "envs_per_process"])}
            stale.discard("image_layout")  # the networks depend on it
            layer = SettingsSource(
                {name: value for name, value in layer.values.items() if name not in stale}, layer.kind
            )
        fitted.append(layer)
    return [*fitted, SettingsSource({"env": env if is_id else CUSTOM})], None if is_id else env


def _started_run(layers: Sequence[SettingsSource]) -> State | None:
    """The settings in the logdir's newest checkpoint, if it has one."""
    logdir = merge(layers).get("logdir")
    return Checkpoints(Path(logdir).expanduser()).latest_entries(["settings", "chosen", "presets"]) if logdir else None


def _resumed(started: State, layers: Sequence[SettingsSource], world: World) -> Sequence[SettingsSource]:
    """A resumed run keeps the defaults and the presets that it started with, even if they have moved since."""
    saved, given = started["settings"], merge(layers)
    if any(without_home(given.get(name, saved[name])) != without_home(saved[name]) for name in _KIND):
        return layers
    values = own_defaults(started)
    if (values.get("num_envs") or 0) < world.size:
        values.pop("num_envs", None)  # its default is at least one for each rank
    return [SettingsSource(values, "saved"), *with_own_presets(started, layers)]


def _default_batch(given: Mapping[str, Any], tags: set[str], source: Any, world: World) -> SettingsSource:
    if "instance" in tags:
        return SettingsSource(
            {"envs_per_process": source.num_envs if isinstance(source, gymnasium.vector.VectorEnv) else 1}, "preset"
        )
    return SettingsSource(default_batch(given, tags, world.size), "preset")


def _make_envs(config: Config, indices: range, source: Any) -> EnvBatch:
    def make(indices: range, source: Any) -> EnvBatch:
        seed, torso = config[RunSettings].seed, config[PolicySettings].torso
        return make_batch(
            config[EnvSettings], indices, seed, source=source, torso=torso, staggered=config[RolloutSettings].stagger
        )

    if not indices:
        return EmptyBatch(make(_fewest_envs(source), source))
    count = config[RolloutSettings].nlumps
    parts = (share(len(indices), part, count) for part in range(count))
    batches = [make(indices[part.start : part.stop], copies_of(source) if part.start else source) for part in parts]
    return batches[0] if count == 1 else ConcatBatch(batches)


def _fewest_envs(source: Any) -> range:
    return range(source.num_envs if isinstance(source, gymnasium.vector.VectorEnv) else 1)


def _evaluation_source(config: Config, source: Any) -> Any:
    """Where no `eval_env` is given. The wrappers of training's instance are to see training's episodes alone."""
    if config[RunSettings].eval_freq and isinstance(source, gymnasium.vector.VectorEnv):
        raise InputError("evaluation cannot share training's VectorEnv; pass another as eval_env")
    return copies_of(source)


def _try_evaluation(config: Config, envs: EnvBatch, source: Any) -> list[str]:
    """Finds out now, not after hours, whether evaluation can run. Returns its background files."""
    settings, run, torso = config[EnvSettings], config[RunSettings], config[PolicySettings].torso
    scene_files = try_scenes(settings, run.eval_freq, run.seed)
    if not run.eval_freq and not settings.eval_resource_files:
        return []
    settings = settings_if_prepared(source, settings, envs.observation_space, torso) or settings
    trial = make_batch(settings, _fewest_envs(source), run.seed, evaluation=True, source=source, torso=torso)
    with contextlib.closing(trial):
        require_same_spaces(envs, trial)
        return list(dict.fromkeys([*trial.files, *scene_files]))


def _read_expert(config: Config, envs: EnvBatch) -> Demonstrations | None:
    if not config.tags & {"gail", "demonstrations"}:
        return None
    settings = config[ExpertSettings]
    dataset = ExpertDataset(settings.expert_dataset, settings.traj_limitation, settings.allow_pickle)
    return read_demonstrations(dataset, envs.observation_space, envs.action_space, "replay" in config.tags)
