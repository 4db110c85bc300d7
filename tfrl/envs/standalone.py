"""The environments as plain Gymnasium ones, for use with any library."""

import functools
import secrets
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.vector import AutoresetMode

from tfrl.config.fields import Setting, refuse_ignored, refuse_unknown
from tfrl.config.reading.files import read_own_settings, with_plain_references
from tfrl.config.reading.own_settings import flattened
from tfrl.config.settings.environment import EnvSettings
from tfrl.core.errors import InputError
from tfrl.envs.backgrounds.library import require_pool_fits
from tfrl.envs.dmc.ids import is_simulated, named_if_task
from tfrl.envs.gym.making import from_id
from tfrl.envs.gym.mujoco_ids import is_filmed
from tfrl.envs.gym.prepared import FRAME_SKIP
from tfrl.envs.tags import env_tags

_SEED = Setting("seed", int | None, None, "seeds the first reset", minimum=0)
_RENDER_MODE = Setting("render_mode", str | None, None, "what render() returns", choices=("rgb_array",))
_NUM_ENVS = Setting("num_envs", int, 1, "environments in the vector", minimum=1)


def make_env(
    id: str | type,
    *,
    seed: int | None = None,
    render_mode: str | None = None,
    evaluation: bool = False,
    **settings: Any,
) -> gymnasium.Env:
    """One environment, with the settings of a run as keywords. `evaluation` shows the held-out backgrounds.

    Unlike in a run, `img_source` defaults to none, or to video if there are `resource_files`.
    """
    chosen, seed, render_mode = _build(id, settings), _SEED.parse(seed), _RENDER_MODE.parse(render_mode)
    if is_simulated(chosen.env):
        from tfrl.envs.dmc.gymnasium_envs import DmcEnv

        env: gymnasium.Env = DmcEnv(chosen, _or_random(seed), render_mode, evaluation)
    else:
        env = _gymnasium_env(chosen, render_mode, evaluation)
        env = env if seed is None else _SeededOnce(env, seed)
    env.metadata = {**env.metadata, FRAME_SKIP: chosen.frame_skip}
    env.action_space.seed(seed)
    return env


def make_vec_env(
    id: str | type,
    num_envs: int,
    *,
    seed: int | None = None,
    render_mode: str | None = None,
    evaluation: bool = False,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    **settings: Any,
) -> gymnasium.vector.VectorEnv:
    """`num_envs` environments, of which number i behaves as `make_env` with seed + i."""
    chosen, seed, render_mode = _build(id, settings), _SEED.parse(seed), _RENDER_MODE.parse(render_mode)
    count = _NUM_ENVS.parse(num_envs)
    try:
        mode = AutoresetMode(autoreset_mode)
    except ValueError:
        modes = ", ".join(each.value for each in AutoresetMode)
        raise InputError(f"autoreset_mode must be one of {modes}, not {autoreset_mode!r}") from None
    if is_simulated(chosen.env):
        from tfrl.envs.dmc.gymnasium_envs import DmcVectorEnv

        envs: gymnasium.vector.VectorEnv = DmcVectorEnv(chosen, count, _or_random(seed), render_mode, evaluation, mode)
    else:
        make = functools.partial(make_env, id, render_mode=render_mode, evaluation=evaluation, **settings)
        makers = [functools.partial(make, seed=None if seed is None else seed + index) for index in range(count)]
        envs = gymnasium.vector.SyncVectorEnv(makers, autoreset_mode=mode)
    envs.metadata = {**envs.metadata, FRAME_SKIP: chosen.frame_skip}
    envs.action_space.seed(seed)
    return envs


def _gymnasium_env(settings: EnvSettings, render_mode: str | None, evaluation: bool) -> gymnasium.Env:
    if not is_filmed(settings):
        return from_id(settings, pictures=render_mode is not None)
    from tfrl.envs.gym.filmed import filmed_envs

    return filmed_envs(settings, 1, evaluation)[0]


def _build(env_id: str | type, given: dict[str, Any]) -> EnvSettings:
    values = with_plain_references(given | {"env": named_if_task(env_id)}, Path())
    own = flattened(read_own_settings({name: values[name] for name in ("env", "img_source") if name in values}))
    refuse_unknown(given, {*EnvSettings.declared(), *own} - {"env", "env_workers"})
    tags = env_tags(values)
    refuse_ignored([name for name in given if name not in own], [EnvSettings], tags)
    has_files = given.get("resource_files") or given.get("eval_resource_files")
    settings = EnvSettings.build({"img_source": "video" if has_files else "none"} | values, tags)
    if "total_frames" in values:
        require_pool_fits(settings)
    return settings


def _or_random(seed: int | None) -> int:
    return secrets.randbits(63) if seed is None else seed


class _SeededOnce(gymnasium.Wrapper):
    """Gives the first `reset` a seed, unless it brings its own."""

    def __init__(self, env: gymnasium.Env, seed: int) -> None:
        super().__init__(env)
        self._first_seed: int | None = seed

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        seed, self._first_seed = self._first_seed if seed is None else seed, None
        return self.env.reset(seed=seed, options=options)
