"""The preprocessing between a Gymnasium environment and the agent."""

import math
from typing import Any

import gymnasium
import numpy as np

from tfrl.config.environment import EnvSettings
from tfrl.core.data import State
from tfrl.core.errors import InputError
from tfrl.core.randomness import stream
from tfrl.envs.frames import push_frame, resize, start_stack, to_grey
from tfrl.envs.gym.legacy import five_values, two_values
from tfrl.envs.gym.noise import box_noise, pixel_noise
from tfrl.envs.gym.rendering import name_of, rendered
from tfrl.envs.spaces import is_image

FRAMES = "control_steps"
"""The key in a step's `info` for how many steps the wrapped environment took."""

STICKINESS = 0.25


class Pipeline(gymnasium.Wrapper):
    """Sticky actions, frame skip and a step limit; then for pixels noise, grey, resize and stack, in that order.

    With `flickers`, a frame is the maximum of the last two, because Atari games draw some objects on alternate frames.
    """

    def __init__(self, env: gymnasium.Env, settings: EnvSettings, stickiness: float, flickers: bool = False) -> None:
        super().__init__(env)
        self._settings, self._stickiness, self._flickers = settings, stickiness, flickers
        self._pixels = settings.obs == "pixels"
        self._observes_images = is_image(env.observation_space)
        self._random = np.random.default_rng()
        self._held_action: Any = None
        self._steps = 0
        self._observation: Any = None
        if self._pixels:
            self.observation_space = self._image_space()

    @property
    def spec(self) -> None:  # type: ignore[override]
        """None, because `gymnasium.make` could not rebuild this from a registration."""
        return None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._random = stream(seed, "pipeline")
        self._observation, info = two_values(self.env.reset(seed=seed, **{"options": options} if options else {}))
        self._held_action, self._steps = None, 0
        if self._pixels:
            frame = self._process(self._screen(self._observation))
            self._observation = start_stack(frame, self._settings.frame_stack)
        return self.observation(), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        skip, total, earlier = self._settings.frame_skip, 0.0, None
        for taken in range(1, skip + 1):
            sticks = self._stickiness and self._held_action is not None and self._random.random() < self._stickiness
            self._held_action = self._held_action if sticks else action
            observation, reward, terminated, truncated, info = five_values(self.env.step(self._held_action))
            total += reward if type(reward) is float else np.asarray(reward).item()
            if terminated or truncated:
                break
            if self._pixels and self._flickers and taken == skip - 1:
                earlier = self._screen(observation)
        if self._pixels:
            screen = self._screen(observation)
            frame = self._process(screen if earlier is None else np.maximum(earlier, screen))
            observation = push_frame(self._observation, frame)
        self._observation = observation
        self._steps += 1
        truncated = truncated or self._steps >= (self._settings.max_episode_steps or math.inf)
        return self.observation(), total, bool(terminated), bool(truncated), {**info, FRAMES: taken}

    def observation(self) -> Any:
        """The latest observation. A stack is copied, so that a caller's changes cannot reach the next one."""
        return self._observation.copy() if self._pixels else self._observation

    def state(self) -> State:
        """What the pipeline itself remembers, for an environment of arrays."""
        return {
            "random": self._random.bit_generator.state,
            "held_action": None if self._held_action is None else np.array(self._held_action),
            "steps": self._steps,
            "observation": np.array(self._observation),
        }

    def load_state(self, state: State) -> None:
        self._random.bit_generator.state = state["random"]
        self._held_action = None if state["held_action"] is None else np.asarray(state["held_action"])[()]
        self._steps, self._observation = int(state["steps"]), np.array(state["observation"])

    def _image_space(self) -> gymnasium.spaces.Box:
        if self._observes_images:
            screen = np.atleast_3d(np.zeros(self.env.observation_space.shape or (), np.uint8))
        else:  # only a picture tells its size
            self.env.reset(seed=0)
            screen = rendered(self.env)
        if self._settings.grayscale and screen.shape[2] not in (1, 3):
            raise InputError(f"grayscale needs RGB frames, but {name_of(self.env)} has {screen.shape[2]} channels")
        return gymnasium.spaces.Box(
            0, 255, start_stack(self._process(screen), self._settings.frame_stack).shape, np.uint8
        )

    def _screen(self, observation: Any) -> np.ndarray:
        return np.atleast_3d(np.asarray(observation, np.uint8)) if self._observes_images else rendered(self.env)

    def _process(self, frame: np.ndarray) -> np.ndarray:
        settings = self._settings
        if settings.pixelNoise:
            frame = pixel_noise(frame, self._random)
        if settings.randomBoxNoise:
            frame = box_noise(frame, self._random)
        if settings.grayscale:
            frame = to_grey(frame)
        return resize(frame, settings.image_size, settings.image_size) if settings.image_size else frame
