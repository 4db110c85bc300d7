"""What kind of environment a run has, which decides the settings that apply and their defaults."""

import contextlib
from collections.abc import Mapping
from typing import Any

import gymnasium

from tfrl.config.environment import CUSTOM, EnvSettings
from tfrl.core.errors import InputError
from tfrl.envs.dmc.ids import is_dmc, split_id
from tfrl.envs.gym.ids import find_spec, is_atari, make_registered
from tfrl.envs.gym.legacy import modernize
from tfrl.envs.gym.making import Source, is_factory
from tfrl.envs.spaces import has_channels_first, is_image


def env_tags(values: Mapping[str, Any], source: Source | None = None) -> frozenset[str]:
    """One of "dmc", "atari" and "gym"; one of "pixels" and "state"; and "custom" with a `source`.

    Reads `env`, `obs` and `env_kind` from `values`, as the user gave them.
    """
    declared = EnvSettings.declared()
    given = {name: declared[name].parse(values[name]) for name in ("obs", "env_kind") if values.get(name) is not None}
    obs, stated_kind = given.get("obs"), given.get("env_kind")
    if stated_kind not in (None, "atari", "dmc"):
        raise InputError(f"env_kind must be atari or dmc, not {stated_kind!r}; other games run by their Gymnasium id")
    if source is not None:
        return frozenset({"gym", CUSTOM, obs or _natural_observation(_space_of(source))})

    env_id = declared["env"].parse(values.get("env", declared["env"].default_for({stated_kind or "dmc"})))
    if env_id == CUSTOM:
        raise InputError("this run's env was passed from Python; pass it again, or name one with env")
    if is_dmc(env_id):
        split_id(env_id)
        kind = "dmc"
    else:
        spec = find_spec(env_id)
        kind = "atari" if is_atari(spec) else "gym"
    if stated_kind not in (None, kind):
        raise InputError(f"env_kind is {stated_kind}, but {env_id} is not; leave env_kind out")
    if kind == "gym" and obs is None:
        obs = _natural_observation(_space_of(lambda: make_registered(spec)))
    return frozenset({kind, obs or "pixels"})


def _space_of(source: Any) -> gymnasium.Space:
    if isinstance(source, gymnasium.vector.VectorEnv):
        return source.single_observation_space
    if not is_factory(source):
        return modernize(source).observation_space
    with contextlib.closing(modernize(source())) as env:
        return env.observation_space


def _natural_observation(space: gymnasium.Space) -> str:
    if has_channels_first(space):
        raise InputError(
            f"images must have their channels last, but the env's are {space.shape}; "
            "transpose them, or set obs to state to use them as plain numbers"
        )
    return "pixels" if is_image(space) else "state"
