"""From an id, a factory or an instance to a preprocessed environment."""

import copy
import sys
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from tfrl.config.settings.environment import EnvSettings
from tfrl.core.errors import InputError
from tfrl.envs.gym.atari import AtariEnv
from tfrl.envs.gym.ids import is_atari, make_registered, register_robotics, spec_of
from tfrl.envs.gym.legacy import modernize
from tfrl.envs.gym.pipeline import STICKINESS, Pipeline
from tfrl.envs.layouts import is_screen

Source = Callable[[], Any] | gymnasium.Env | gymnasium.vector.VectorEnv
"""A user's own environment, or a function or class that makes one. Objects with the old `gym` interface count too."""


def is_factory(source: Any) -> bool:
    return isinstance(source, type) or (callable(source) and not hasattr(source, "step"))


def from_id(settings: EnvSettings, pictures: bool) -> Pipeline:
    spec = spec_of(settings)
    if is_atari(spec):
        return AtariEnv(spec, settings)
    # The pipeline's limit replaces the registered one, which may be shorter.
    limit = {"max_episode_steps": -1} if settings.max_episode_steps else {}
    env = _drawing(spec, limit) if pictures else make_registered(spec, **limit)
    if settings.obs == "pixels" and not pictures and not is_screen(env.observation_space, settings.image_layout):
        env.close()
        env = _drawing(spec, limit)
    return preprocess(env, settings)


def from_source(source: Any, settings: EnvSettings, count: int, borrow: bool) -> list[Pipeline]:
    """With `borrow`, the first of the environments is a given instance itself. The rest are copies of it."""
    if settings.env_kwargs:
        raise InputError("env_kwargs would be ignored, since the env is made by your own code; pass them there")
    if is_factory(source):
        made = [made_by(source) for _ in range(count)]
        if not isinstance(source, _Copier):
            _refuse_running_statistics(made[0])
        if len({id(env) for env in made}) < count:
            raise InputError("the env factory returned the same object twice; it must make a new one on each call")
        return [preprocess(env, settings) for env in made]
    return [preprocess(source if borrow and place == 0 else _Copier(source)(), settings) for place in range(count)]


def copies_of(source: Any) -> Any:
    """A factory in place of an instance that is not to be played itself. Other sources pass through."""
    if source is None or is_factory(source) or isinstance(source, gymnasium.vector.VectorEnv):
        return source
    return _Copier(source)


def made_by(factory: Callable[[], Any]) -> Any:
    try:
        return factory()
    except AssertionError:
        if "gymnasium_robotics" not in sys.modules:
            raise
    register_robotics()  # whose tasks cannot be made without that
    return factory()


def _refuse_running_statistics(env: Any) -> None:
    """Each new environment would start them anew, so evaluation would see other numbers than training."""
    while isinstance(env, gymnasium.Wrapper):
        if getattr(env, "_update_running_mean", False):
            raise InputError(
                f"leave {type(env).__name__} out of the factory, since its statistics would be neither shared with "
                "evaluation nor saved; norm_obs and norm_rew do its work, and are on"
            )
        env = env.env


def preprocess(env: Any, settings: EnvSettings) -> Pipeline:
    env = _partly_seen(modernize(env), list(settings.obs_indices)) if settings.obs_indices else modernize(env)
    return Pipeline(env, settings, STICKINESS if settings.stickyAtari else 0.0)


def _partly_seen(env: gymnasium.Env, indices: list[int]) -> gymnasium.Env:
    space = env.observation_space
    if not isinstance(space, gymnasium.spaces.Box) or len(space.shape) != 1:
        raise InputError(f"obs_indices needs observations that are a vector, not {space}")
    if max(indices) >= space.shape[0]:
        raise InputError(f"obs_indices has {max(indices)}, but the observation's entries are 0 to {space.shape[0] - 1}")
    seen = gymnasium.spaces.Box(space.low[indices], space.high[indices], dtype=space.low.dtype.type)
    return gymnasium.wrappers.TransformObservation(env, lambda observation: np.asarray(observation)[indices], seen)


def _drawing(spec: EnvSpec, arguments: dict[str, Any]) -> gymnasium.Env:
    """The environment in its picture mode, if it has modes."""
    if str(spec.entry_point).startswith("tfrl."):
        raise InputError(f"tfrl draws {spec.id} only when the agent observes pixels")
    try:
        return make_registered(spec, render_mode="rgb_array", **arguments)
    except TypeError as error:
        if "render_mode" not in str(error):
            raise
        return make_registered(spec, **arguments)


class _Copier:
    """Makes copies of an instance. `deepcopy` makes a MuJoCo or Box2D task anew, so its changes are carried over."""

    def __init__(self, env: Any) -> None:
        self._env, core = env, getattr(env, "unwrapped", env)
        own = vars(core) if isinstance(core, gymnasium.utils.EzPickle) else {}
        self._values = {name: value for name, value in own.items() if _is_constant(value)}
        self._model = own["model"] if type(own.get("model")).__name__ == "MjModel" else None

    def __call__(self) -> Any:
        try:
            env = copy.deepcopy(self._env)
        except Exception as error:
            raise InputError(f"the env instance cannot be copied ({error}); pass a function that makes it") from None
        for name, value in self._values.items():
            setattr(env.unwrapped, name, copy.copy(value))
        if self._model is not None:
            model = env.unwrapped.model
            for source, target in ((self._model, model), (self._model.opt, model.opt)):
                _copy_fields(source, target, numbers=source is not self._model)
        return env


def _is_constant(value: Any) -> bool:
    """Whether it is a number, a text or an array of its own, and no view of a simulator's."""
    if isinstance(value, tuple | list):
        return all(map(_is_constant, value))
    return isinstance(value, int | float | str | np.generic) or (isinstance(value, np.ndarray) and value.base is None)


def _copy_fields(source: Any, target: Any, numbers: bool) -> None:
    for name in (name for name in dir(source) if not name.startswith("_")):
        value = getattr(source, name)
        if isinstance(value, np.ndarray) and value.flags.writeable:
            getattr(target, name)[...] = value
        elif numbers and isinstance(value, int | float):
            setattr(target, name, value)
