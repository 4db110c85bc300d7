"""A user's own `VectorEnv` as a batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from tfrl.config.settings.environment import CUSTOM, EnvSettings
from tfrl.core.data import State, Step
from tfrl.core.errors import InputError
from tfrl.envs.batch import EpisodeSeeds
from tfrl.envs.frames import describe_observation, fit, to_color
from tfrl.envs.gym.batch import metrics_of_episode
from tfrl.envs.gym.infos import InfoLog
from tfrl.envs.gym.loans import borrow
from tfrl.envs.gym.pipeline import FRAMES
from tfrl.envs.gym.rendering import drawn_frame
from tfrl.envs.spaces import check_spaces, pack_observation

RESETS_BY_MASK = "resets_by_mask"
"""The key in a vector's `metadata` that promises Gymnasium's `reset_mask` option."""

_INSTEAD = "pass a function that makes one env instead"


class VectorBatch:
    """An `EnvBatch` that leaves the vector's observations as they are, cannot save it, and does not close it.

    A vector that can only reset in the step after an ending spends that step on it. Here that is an episode of its own,
    of no frames, which stays at the last observation and ends as the real one did. So no learner pairs two episodes.
    """

    def __init__(self, settings: EnvSettings, envs: VectorEnv, seeds: Sequence[EpisodeSeeds]) -> None:
        if len(seeds) != envs.num_envs:
            raise InputError(f"the VectorEnv has {envs.num_envs} envs, but this rank is to step {len(seeds)}")
        untouched = EnvSettings.build({"env": settings.env}, {"gym", CUSTOM, settings.obs})
        changed = [name for name, value in vars(settings).items() if value != getattr(untouched, name)]
        if changed := [name for name in changed if name not in ("image_layout", "log_info")]:
            raise InputError(f"{changed[0]} cannot be applied to a VectorEnv; {_INSTEAD}")
        self._mode = _reset_mode(envs)
        self.num_envs = envs.num_envs
        self.observation_space, self.action_space = envs.single_observation_space, envs.single_action_space
        check_spaces(self.observation_space, self.action_space)
        self.description = f"{envs}: {describe_observation(settings, self.observation_space)}"
        self.files: list[str] = []
        self.exact = True
        self._envs, self._seeds = envs, seeds
        self._infos = [InfoLog(settings.log_info) for _ in seeds] if settings.log_info else []
        self._previous: Step | None = None  # kept only while the vector has resets to catch up on
        self._is_interrupted = False

    def interrupt(self) -> None:
        self._is_interrupted = True

    def reset(self) -> np.ndarray:
        borrow(self._envs, self)
        self._previous, self._is_interrupted = None, False
        for log in self._infos:
            log.clear()
        self._observations = self._own(self._envs.reset(seed=self._seeds[0].next())[0])
        return self._observations

    def step(self, actions: np.ndarray) -> Step:
        step = self._cut_episodes() if self._is_interrupted else self._step(actions)
        self._observations = step.observation
        return step

    def _cut_episodes(self) -> Step:
        lasts, nothing = dict(enumerate(self._observations)), np.zeros(self.num_envs, np.int64)
        return Step(self.reset(), nothing.astype(np.float64), nothing != 0, nothing == 0, nothing, lasts)

    def _step(self, actions: np.ndarray) -> Step:
        result = self._envs.step(np.asarray(actions, self.action_space.dtype))
        observations, infos = self._own(result[0]), result[4]
        if not isinstance(infos, dict):
            raise InputError(f"{self._envs} must give its infos as a dict; leave out DictInfoToList")
        reward, terminated, truncated = np.array(result[1], np.float64), np.array(result[2]), np.array(result[3])
        ended, is_same_step = terminated | truncated, self._mode == AutoresetMode.SAME_STEP
        reported = infos.get(FRAMES, 0) + infos.get("final_info", {}).get(FRAMES, 0)
        frames = np.maximum(reported, np.ones(self.num_envs, np.int64))
        lasts: Any = infos.get("final_obs") if is_same_step else observations
        last_observations = {index: self._own(lasts[index]) for index in np.flatnonzero(ended).tolist()}
        last_infos = infos.get("final_info", {}) if is_same_step else infos
        reports = {index: metrics_of_episode(_info_of(index, last_infos)) for index in last_observations}
        for index, log in enumerate(self._infos):
            if not (self._previous and self._previous.ended[index]):  # or this is the info of a reset
                log.add(_info_of(index, last_infos if ended[index] else infos))
            if ended[index]:
                reports[index] |= log.report()
                log.clear()
        if last_observations and self._mode == AutoresetMode.DISABLED:
            observations[ended] = self._own(self._envs.reset(options={"reset_mask": ended})[0])[ended]
        metrics = {index: report for index, report in reports.items() if report}
        step = Step(observations, reward, terminated, truncated & ~terminated, frames, last_observations, metrics)
        return self._with_idle_episodes(step) if self._mode == AutoresetMode.NEXT_STEP else step

    def _with_idle_episodes(self, step: Step) -> Step:
        previous, self._previous = self._previous, step if step.last_observations else None
        if previous is None:
            return step
        idle = previous.ended
        return Step(
            step.observation,
            np.where(idle, 0.0, step.reward),
            step.terminated | previous.terminated,
            step.truncated | previous.truncated,
            np.where(idle, 0, step.frames),
            dict(sorted((step.last_observations | previous.last_observations).items())),
            step.episode_metrics,
        )

    def picture(self, index: int, size: int) -> np.ndarray:
        pictures: Any = self._envs.render() if self._envs.render_mode == "rgb_array" else None
        if pictures is None:
            raise InputError(f"{self._envs} cannot render: it needs render_mode='rgb_array'")
        return to_color(fit(drawn_frame(pictures[index]), size)[..., :3])

    def state(self) -> list[State | None]:
        return [None] * self.num_envs

    def load_state(self, states: Sequence[State | None]) -> np.ndarray:
        self.exact = False
        return self.reset()

    def close(self) -> None:
        """The vector is the user's to close."""

    def _own(self, observation: Any) -> np.ndarray:
        return pack_observation(self.observation_space, observation).copy()


def _reset_mode(envs: VectorEnv) -> AutoresetMode:
    """How episodes are restarted. DISABLED means by a mask, which wastes no step and so is used where it is safe.

    Under a wrapper it is not: some refuse a mask, and some take it for a whole reset and lose their counts.
    """
    own = getattr(envs.unwrapped, "autoreset_mode", None)  # all of ALE's vectors share one dict of metadata
    mode = AutoresetMode(own or envs.metadata.get("autoreset_mode") or AutoresetMode.NEXT_STEP)
    takes_masks = isinstance(envs, SyncVectorEnv | AsyncVectorEnv) or envs.metadata.get(RESETS_BY_MASK)
    is_safe = takes_masks and envs is envs.unwrapped
    return AutoresetMode.DISABLED if mode == AutoresetMode.NEXT_STEP and is_safe else mode


def _info_of(index: int, infos: dict[str, Any]) -> dict[str, Any]:
    """One env's info. A vector has an array for each key, and under `_key` a mask, unless all envs gave it."""
    return {
        key: _info_of(index, values) if isinstance(values, dict) else values[index]
        for key, values in infos.items()
        if (infos[f"_{key}"][index] if f"_{key}" in infos else np.ndim(values) and key.removeprefix("_") == key)
    }
