"""A user's own `VectorEnv` as a batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from tfrl.config.environment import CUSTOM, EnvSettings
from tfrl.core.data import State, Step
from tfrl.core.errors import InputError
from tfrl.envs.batch import EpisodeSeeds
from tfrl.envs.frames import describe_observation, fit
from tfrl.envs.gym.batch import metrics_of_episode
from tfrl.envs.gym.pipeline import FRAMES
from tfrl.envs.spaces import check_spaces, pack_observation

RESETS_BY_MASK = "resets_by_mask"
"""The key in a vector's `metadata` that promises Gymnasium's `reset_mask` option."""

_INSTEAD = "pass a function that makes one env instead"


class VectorBatch:
    """An `EnvBatch` that leaves the vector's observations as they are, cannot save it, and does not close it."""

    def __init__(self, settings: EnvSettings, envs: VectorEnv, seeds: Sequence[EpisodeSeeds]) -> None:
        if len(seeds) != envs.num_envs:
            raise InputError(f"the VectorEnv has {envs.num_envs} envs, but this rank is to step {len(seeds)}")
        untouched = EnvSettings.build({"env": settings.env}, {"gym", CUSTOM, settings.obs})
        if changed := [name for name in vars(settings) if getattr(settings, name) != getattr(untouched, name)]:
            raise InputError(f"{changed[0]} cannot be applied to a VectorEnv; {_INSTEAD}")
        self._resets_itself = envs.metadata.get("autoreset_mode") == AutoresetMode.SAME_STEP
        masks = isinstance(envs.unwrapped, SyncVectorEnv | AsyncVectorEnv) or envs.metadata.get(RESETS_BY_MASK)
        if not self._resets_itself and not masks:
            raise InputError(f"{envs} can neither reset within a step nor reset only some envs; {_INSTEAD}")
        self.num_envs = envs.num_envs
        self.observation_space, self.action_space = envs.single_observation_space, envs.single_action_space
        check_spaces(self.observation_space, self.action_space)
        self.description = f"{envs}: {describe_observation(settings, self.observation_space.shape)}"
        self.files: list[str] = []
        self.exact = True
        self._envs, self._seeds = envs, seeds

    def reset(self) -> np.ndarray:
        return self._own(self._envs.reset(seed=self._seeds[0].next())[0])

    def step(self, actions: np.ndarray) -> Step:
        result = self._envs.step(np.asarray(actions, self.action_space.dtype))
        observations, infos = self._own(result[0]), result[4]
        reward, terminated, truncated = np.array(result[1], np.float64), np.array(result[2]), np.array(result[3])
        ended = terminated | truncated
        reported = infos.get(FRAMES, 0) + infos.get("final_info", {}).get(FRAMES, 0)
        frames = np.maximum(reported, np.ones(self.num_envs, np.int64))
        lasts: Any = infos.get("final_obs") if self._resets_itself else observations
        last_observations = {index: self._own(lasts[index]) for index in np.flatnonzero(ended).tolist()}
        last_infos = infos.get("final_info", {}) if self._resets_itself else infos
        reports = {index: metrics_of_episode(_info_of(index, last_infos)) for index in last_observations}
        if last_observations and not self._resets_itself:
            observations[ended] = self._own(self._envs.reset(options={"reset_mask": ended})[0])[ended]
        metrics = {index: report for index, report in reports.items() if report}
        return Step(observations, reward, terminated, truncated & ~terminated, frames, last_observations, metrics)

    def picture(self, index: int, size: int) -> np.ndarray:
        pictures: Any = self._envs.render() if self._envs.render_mode == "rgb_array" else None
        if pictures is None:
            raise InputError(f"{self._envs} cannot render: it needs render_mode='rgb_array'")
        return fit(pictures[index], size)

    def state(self) -> list[State | None]:
        return [None] * self.num_envs

    def load_state(self, states: Sequence[State | None]) -> np.ndarray:
        self.exact = False
        return self.reset()

    def close(self) -> None:
        """The vector is the user's to close."""

    def _own(self, observation: Any) -> np.ndarray:
        return pack_observation(self.observation_space, observation).copy()


def _info_of(index: int, infos: dict[str, Any]) -> dict[str, Any]:
    """One env's info. A vector has an array for each key, and under `_key` a mask of the envs that gave it."""
    return {
        key: _info_of(index, values) if isinstance(values, dict) else values[index]
        for key, values in infos.items()
        if f"_{key}" in infos and infos[f"_{key}"][index]
    }
