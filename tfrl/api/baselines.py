"""What scripts written for stable-baselines expect of a model, beyond training, playing and saving."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import gymnasium
import numpy as np

from tfrl.config.catalog import SettingsSource
from tfrl.config.reading.files import Call
from tfrl.config.settings.environment import CUSTOM
from tfrl.core.errors import InputError
from tfrl.envs import EnvBatch
from tfrl.envs.dmc.ids import named_if_task


class MissingAttributeError(InputError, AttributeError):
    """Says what to use instead, and still lets `hasattr` answer no."""


class Instead:
    """An attribute that stable-baselines has and tfrl lacks."""

    def __init__(self, advice: str) -> None:
        self._advice = advice

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: type) -> NoReturn:
        raise MissingAttributeError(f"instead of {self._name}, {self._advice}")


class PlayingEnv:
    """The agent's env as a stable-baselines `VecEnv`: batches in and out, and an ended episode is reset at once."""

    def __init__(self, given: Any, make: Callable[[range], EnvBatch], agent: Any) -> None:
        """`given` is the id, factory or instance that `make` builds on, at the first `reset`."""
        self.given, self._make = given, make
        self.num_envs = _env_count(given)
        self.observation_space, self.action_space = agent.observation_space, agent.action_space
        self._envs: EnvBatch | None = None

    def reset(self) -> np.ndarray:
        if self._envs is None:
            self._envs = self._make(range(self.num_envs))
        return self._envs.reset()

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        """Observations, rewards, which episodes ended, and how."""
        if self._envs is None:
            raise InputError("call reset before step")
        step = self._envs.step(np.reshape(actions, (self.num_envs, *self.action_space.shape)))
        infos: list[dict[str, Any]] = [{"TimeLimit.truncated": bool(cut)} for cut in step.truncated & ~step.terminated]
        for env, observation in step.last_observations.items():
            infos[env]["terminal_observation"] = observation
        return step.observation, step.reward, step.ended, infos

    def render(self, mode: str | None = None) -> Any:
        """Draws in the mode that the given env was made with."""
        if not getattr(self.given, "render_mode", None):
            raise InputError("instead, give the agent an env made with a render_mode, or use `tfrl evaluate --video`")
        return self.given.render()

    def close(self) -> None:
        if self._envs is not None:
            self._envs.close()
            self._envs = None


def as_given(env: Any) -> Any:
    """An env, unless it came from `get_env`: then the one behind it. A task's class becomes its reference."""
    return env.given if isinstance(env, PlayingEnv) else named_if_task(env)


def call_with(base: Sequence[SettingsSource], env: Any) -> Call:
    """What the keywords' meaning depends on: the env's id, and how many envs one of its steps stands for."""
    if env is None or isinstance(env, str):
        return Call(base, env)
    count = [SettingsSource({"envs_per_process": _env_count(env)}, "preset")] if _env_count(env) > 1 else []
    return Call([*count, *base], getattr(getattr(env, "spec", None), "id", CUSTOM))


def _env_count(env: Any) -> int:
    return int(env.num_envs) if isinstance(env, gymnasium.vector.VectorEnv) else 1
