"""Environments written for the old `gym` interface, whose `step` returns four values."""

import inspect
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from tfrl.core.errors import InputError


def modernize(env: Any) -> gymnasium.Env:
    """The environment itself if it follows Gymnasium's interface, or else an adapter."""
    needed = ("reset", "step", "observation_space", "action_space")
    if missing := [name for name in needed if getattr(env, name, None) is None]:
        raise InputError(f"env must be an id, an environment or a function that makes one; {env!r} has no {missing[0]}")
    if isinstance(env, gymnasium.Env) and _reset_arguments(env) & {"seed", "**"}:
        return env
    return LegacyEnv(env)


class LegacyEnv(gymnasium.Env):
    def __init__(self, env: Any) -> None:
        self._env = env
        self._seeds_at_reset = "seed" in _reset_arguments(env)
        self.observation_space = _convert(env.observation_space)
        self.action_space = _convert(env.action_space)
        self.render_mode = "rgb_array" if hasattr(env, "render") else None
        self.metadata = {"render_modes": ["rgb_array"]}

    def __str__(self) -> str:
        return type(self._env).__name__

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None and not self._seeds_at_reset and hasattr(self._env, "seed"):
            self._env.seed(seed)
        result = self._env.reset(seed=seed) if self._seeds_at_reset else self._env.reset()
        return two_values(result, self.observation_space)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return five_values(self._env.step(action))

    def render(self) -> Any:
        takes_mode = "mode" in inspect.signature(self._env.render).parameters
        return self._env.render(mode="rgb_array") if takes_mode else self._env.render()

    def close(self) -> None:
        if hasattr(self._env, "close"):
            self._env.close()


def two_values(result: Any, space: spaces.Space) -> tuple[Any, dict[str, Any]]:
    """A reset's result in Gymnasium's form. The old interface returned the observation alone."""
    has_info = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)
    if has_info and isinstance(space, spaces.Tuple) and len(space) == 2 and isinstance(last := space[1], spaces.Dict):
        has_info = result[1].keys() != last.spaces.keys()  # the observation itself ends in a dict
    return result if has_info else (result, {})


def five_values(result: tuple) -> tuple[Any, float, bool, bool, dict[str, Any]]:
    """A step's result in Gymnasium's form. The old interface told a time limit from an ending by a note in `info`."""
    if len(result) == 5:
        return result
    observation, reward, done, info = result
    truncated = bool(done and info.get("TimeLimit.truncated", False))
    return observation, reward, bool(done) and not truncated, truncated, info


def _reset_arguments(env: Any) -> set[str]:
    """Asks the innermost environment, since wrappers pass on whatever they get."""
    parameters = inspect.signature(getattr(env, "unwrapped", env).reset).parameters.values()
    return {"**" if each.kind is each.VAR_KEYWORD else each.name for each in parameters}


def _convert(space: Any) -> spaces.Space:
    """Goes by class name, so that `gym` need not be installed."""
    if isinstance(space, spaces.Space):
        return space
    kinds = {kind.__name__ for kind in type(space).__mro__}
    if "Box" in kinds:
        return spaces.Box(np.asarray(space.low), np.asarray(space.high), space.shape, space.dtype)
    if "Discrete" in kinds:
        return spaces.Discrete(space.n, start=getattr(space, "start", 0))
    if "MultiDiscrete" in kinds:
        return spaces.MultiDiscrete(space.nvec)
    if "MultiBinary" in kinds:
        return spaces.MultiBinary(space.n)
    if "Dict" in kinds:
        return spaces.Dict({key: _convert(part) for key, part in space.spaces.items()})
    if "Tuple" in kinds:
        return spaces.Tuple([_convert(part) for part in space.spaces])
    raise InputError(f"the space {space!r} is not supported")
