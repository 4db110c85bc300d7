"""The suite behind Gymnasium's two interfaces."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from tfrl.config.settings.environment import EnvSettings
from tfrl.core.observations import as_gymnasium
from tfrl.envs.dmc.batch import DmcBatch
from tfrl.envs.gym.pipeline import FRAMES
from tfrl.envs.gym.vector import RESETS_BY_MASK

_PICTURE_SIZE = 256


def _metadata(batch: DmcBatch, settings: EnvSettings) -> dict[str, Any]:
    seconds = batch.simulations[0].control_timestep * settings.frame_skip
    return {"render_modes": ["rgb_array"], "render_fps": max(1, round(1 / seconds))}


class DmcEnv(gymnasium.Env):
    def __init__(self, settings: EnvSettings, seed: int, render_mode: str | None, evaluation: bool) -> None:
        self.batch = DmcBatch(settings, [0], seed, evaluation)
        self.observation_space, self.action_space = self.batch.observation_space, self.batch.action_space
        self.render_mode, self.metadata = render_mode, _metadata(self.batch, settings)
        self._name = settings.env

    def __str__(self) -> str:
        return self._name

    @property
    def physics(self) -> Any:
        """dm_control's `Physics`, for reading the true state."""
        return self.batch.simulations[0].physics

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self.batch.reseed(0, seed)
        return as_gymnasium(self.batch.reset()[0]), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        step = self.batch.advance(np.asarray(action)[None], [0])
        ending = bool(step.terminated[0]), bool(step.truncated[0])
        info = self.batch.simulations[0].info() | {FRAMES: int(step.frames[0])}
        return as_gymnasium(step.observation[0]), float(step.reward[0]), *ending, info

    def render(self) -> Any:
        return self.batch.picture(0, _PICTURE_SIZE) if self.render_mode else None

    def close(self) -> None:
        self.batch.close()


class DmcVectorEnv(gymnasium.vector.VectorEnv):
    """Behaves as a `SyncVectorEnv` of `DmcEnv`s would, but renders all its frames in one call."""

    def __init__(
        self,
        settings: EnvSettings,
        num_envs: int,
        seed: int,
        render_mode: str | None,
        evaluation: bool,
        autoreset_mode: AutoresetMode,
    ) -> None:
        # Gymnasium tells environments apart by their seeds, seed + i, so all take the same index.
        self.batch = DmcBatch(settings, [0] * num_envs, seed, evaluation)
        self.num_envs, self.render_mode = num_envs, render_mode
        self.metadata = _metadata(self.batch, settings) | {"autoreset_mode": autoreset_mode, RESETS_BY_MASK: True}
        self.single_observation_space, self.single_action_space = self.batch.observation_space, self.batch.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._autoreset_mode = autoreset_mode
        self._due = np.zeros(num_envs, bool)  # to be reset by the next step
        self._reseed(seed, range(num_envs))

    def reset(
        self, *, seed: int | list[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if isinstance(seed, int):
            super().reset(seed=seed)
        chosen = np.flatnonzero((options or {}).get("reset_mask", np.ones(self.num_envs))).tolist()
        if seed is not None:
            self._reseed(seed, chosen)
        self._due[chosen] = False
        return as_gymnasium(self.batch.restart(chosen)), {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        if self._autoreset_mode == AutoresetMode.SAME_STEP:
            step = self.batch.step(actions)
        else:
            step = self.batch.advance(actions, np.flatnonzero(~self._due).tolist())
        observations = self.batch.restart(np.flatnonzero(self._due).tolist()) if self._due.any() else step.observation
        infos: dict[str, Any] = {}
        for index in np.flatnonzero(~self._due).tolist():
            own = step.episode_metrics.get(index) or self.batch.simulations[index].info()
            info: dict[str, Any] = own | {FRAMES: int(step.frames[index])}
            if index in step.last_observations:
                info = {"final_obs": as_gymnasium(step.last_observations[index]), "final_info": info}
            infos = self._add_info(infos, info, index)
        if self._autoreset_mode == AutoresetMode.NEXT_STEP:
            self._due = step.ended
        return as_gymnasium(observations), step.reward, step.terminated, step.truncated, infos

    def render(self) -> Any:
        if not self.render_mode:
            return None
        return tuple(self.batch.picture(index, _PICTURE_SIZE) for index in range(self.num_envs))

    def close_extras(self, **arguments: Any) -> None:
        self.batch.close()

    def _reseed(self, seed: int | Sequence[int | None], indices: Sequence[int]) -> None:
        seeds = seed if isinstance(seed, Sequence) else range(seed, seed + self.num_envs)
        for index in indices:
            if (each := seeds[index]) is not None:
                self.batch.reseed(index, each)
