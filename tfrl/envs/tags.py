"""What kind of environment a run has, which decides the settings that apply and their defaults."""

import contextlib
import json
from collections.abc import Mapping
from typing import Any

import gymnasium

from tfrl.config.settings.environment import CUSTOM, EnvSettings
from tfrl.core.errors import InputError
from tfrl.envs.dmc.ids import is_simulated, split_id
from tfrl.envs.gym.ids import find_spec, is_arm, is_atari, make_registered, with_keywords
from tfrl.envs.gym.legacy import modernize
from tfrl.envs.gym.making import Source, is_factory, made_by
from tfrl.envs.gym.mujoco_ids import can_be_filmed
from tfrl.envs.layouts import is_screen


def env_tags(values: Mapping[str, Any], source: Source | None = None) -> frozenset[str]:
    """One of "dmc", "atari" and "gym"; one of "pixels" and "state"; and "custom" with a `source`.

    The user's own `MjcfTask` counts as "dmc". A Gymnasium task that tfrl draws itself is "mujoco" too,
    and one of Meta-World, Fetch or Jaco also "arm".
    Reads `env`, `obs`, `env_kind`, `env_kwargs` and `distractor_version` from `values`, as the user gave them.
    """
    declared = EnvSettings.declared()
    names = [name for name in ("obs", "env_kind", "env_kwargs", "distractor_version") if values.get(name) is not None]
    given = {name: declared[name].parse(values[name]) for name in names}
    obs, stated_kind = given.get("obs"), given.get("env_kind")
    if stated_kind not in (None, "atari", "dmc"):
        raise InputError(f"env_kind must be atari or dmc, not {stated_kind!r}; other games run by their Gymnasium id")
    if source is not None:
        return frozenset({"gym", CUSTOM, obs or natural_observation(inspect_source(source)[0])})

    env_id = declared["env"].parse(values.get("env", declared["env"].default_for({stated_kind or "dmc"})))
    if env_id == CUSTOM:
        raise InputError("this run's env was passed from Python; pass it again, or name one with env")
    if is_simulated(env_id):
        split_id(env_id)
        kind = "dmc"
    else:
        spec = with_keywords(find_spec(env_id), json.loads(given.get("env_kwargs") or "{}"))
        kind = "atari" if is_atari(spec) else "gym"
    if stated_kind not in (None, kind):
        raise InputError(f"env_kind is {stated_kind}, but {env_id} is not; leave env_kind out")
    version = given.get("distractor_version", declared["distractor_version"].default)
    if kind == "gym" and obs is None:
        is_ours = str(spec.entry_point).startswith("tfrl.")
        obs = "pixels" if is_ours else natural_observation(inspect_source(lambda: make_registered(spec))[0])
    if kind == "gym" and obs == "pixels" and can_be_filmed(env_id, version):
        return frozenset({kind, obs, "mujoco", *["arm"] * is_arm(env_id)})
    return frozenset({kind, obs or "pixels"})


def inspect_source(source: Any) -> tuple[gymnasium.Space, Mapping[str, Any]]:
    """The observation space of one environment, and its metadata."""
    if isinstance(source, gymnasium.vector.VectorEnv):
        return source.single_observation_space, source.metadata
    if not is_factory(source):
        env = modernize(source)
        return env.observation_space, env.metadata
    with contextlib.closing(modernize(made_by(source))) as env:
        return env.observation_space, env.metadata


def natural_observation(space: gymnasium.Space) -> str:
    return "pixels" if is_screen(space) else "state"
