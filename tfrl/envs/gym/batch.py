"""Gymnasium environments stepped one after another in this process."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrl.config.settings.environment import EnvSettings
from tfrl.core.data import State, Step
from tfrl.envs.batch import EpisodeSeeds
from tfrl.envs.frames import describe_observation, fit, to_color
from tfrl.envs.gym.atari import EPISODE_METRICS, LOST_LIFE
from tfrl.envs.gym.episodes import Episodes
from tfrl.envs.gym.loans import borrow
from tfrl.envs.gym.pipeline import FRAMES, Pipeline
from tfrl.envs.gym.rendering import name_of, rendered
from tfrl.envs.spaces import check_spaces


class GymBatch:
    """An `EnvBatch`. With a `borrowed` instance, the first environment wraps it, and stays open.

    Without `restarts`, a lone environment is left at the end of its episode, so that its wrappers see no stray reset.
    """

    def __init__(
        self,
        settings: EnvSettings,
        envs: Sequence[Pipeline],
        seeds: Sequence[EpisodeSeeds],
        borrowed: Any = None,
        restarts: bool = True,
    ) -> None:
        self.num_envs = len(envs)
        self.observation_space, self.action_space = envs[0].observation_space, envs[0].action_space
        check_spaces(self.observation_space, self.action_space)
        extras = [name for name in ("stickyAtari", "pixelNoise", "randomBoxNoise") if getattr(settings, name)]
        seen = describe_observation(settings, self.observation_space)
        self.description = f"{name_of(envs[0])}: {', '.join([seen, *extras])}"
        self.files: list[str] = []
        self.exact = True
        self._settings = settings
        self._members = [Episodes(env, each, settings.log_info) for env, each in zip(envs, seeds, strict=True)]
        self._owned = list(envs if borrowed is None else envs[1:])
        self._borrowed, self._restarts = borrowed, restarts or len(envs) > 1
        self._claim()

    def _claim(self) -> None:
        if self._borrowed is not None:
            borrow(self._borrowed, self._members[0])

    def reset(self) -> np.ndarray:
        self._claim()
        return np.stack([member.start() for member in self._members])

    def step(self, actions: np.ndarray) -> Step:
        if self._members[0].is_interrupted:
            self._claim()
        actions = np.asarray(actions, self.action_space.dtype).reshape(self.num_envs, *(self.action_space.shape or ()))
        rows, last_observations, episode_metrics, lost_lives = [], {}, {}, []
        for index, (member, action) in enumerate(zip(self._members, actions, strict=True)):
            observation, reward, terminated, truncated, info = member.step(action)
            if info.get(LOST_LIFE):
                lost_lives.append(index)
            if terminated or truncated:
                last_observations[index] = observation
                if metrics := metrics_of_episode(info) | member.infos.report():
                    episode_metrics[index] = metrics
                observation = member.start() if self._restarts else observation
            rows.append((observation, reward, terminated, truncated and not terminated, info[FRAMES]))
        observations, rewards, terminations, truncations, frames = map(np.array, zip(*rows, strict=True))
        return Step(
            observations,
            rewards,
            terminations,
            truncations,
            frames,
            last_observations,
            episode_metrics,
            lost_lives=lost_lives,
        )

    def picture(self, index: int, size: int) -> np.ndarray:
        env = self._members[index].env
        if env.render_mode is None and self._settings.obs == "pixels":
            stack = env.observation()
            channels = stack.shape[2] // self._settings.frame_stack
            picture = stack[..., -3:] if channels % 3 == 0 else stack[..., -1:]
        else:
            picture = rendered(env)[..., :3]
        return to_color(fit(np.ascontiguousarray(picture), size))

    def state(self) -> list[State | None]:
        return [member.state() for member in self._members]

    def load_state(self, states: Sequence[State | None]) -> np.ndarray:
        self._claim()
        observations, self.exact = [], True
        for member, state in zip(self._members, states, strict=True):
            observation = None if state is None else member.load_state(state)
            self.exact &= observation is not None
            observations.append(member.start() if observation is None else observation)
        return np.stack(observations)

    def close(self) -> None:
        while self._owned:
            self._owned.pop().close()


def metrics_of_episode(info: dict) -> dict[str, float]:
    """What the info of an episode's last step reports."""
    success = {"success": float(info["is_success"])} if "is_success" in info else {}
    return success | info.get(EPISODE_METRICS, {})
