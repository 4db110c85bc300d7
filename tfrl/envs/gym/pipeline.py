"""The preprocessing between a Gymnasium environment and the agent."""

import copy
import math
from typing import Any

import gymnasium
import numpy as np

from tfrl.config.settings.environment import EnvSettings
from tfrl.core.data import State
from tfrl.core.errors import InputError
from tfrl.core.images import ArrangedBox, are_fractions_of_bytes, as_picture
from tfrl.core.observations import as_gymnasium
from tfrl.core.randomness import stream
from tfrl.envs.delay import ActionDelay
from tfrl.envs.frames import push_frame, resize, start_stack, to_grey
from tfrl.envs.gym.legacy import five_values, two_values
from tfrl.envs.gym.noise import box_noise, pixel_noise
from tfrl.envs.gym.rendering import name_of, rendered
from tfrl.envs.layouts import is_screen, layout_of

FRAMES = "control_steps"
"""The key in a step's `info` for how many steps the wrapped environment took."""

STICKINESS = 0.25


class Pipeline(gymnasium.Wrapper):
    """Delay, sticky actions, frame skip and a step limit; then for pixels noise, grey, resize and stack, in order.

    With `flickers`, a frame is the maximum of the last two, because Atari games draw some objects on alternate frames.
    """

    def __init__(self, env: gymnasium.Env, settings: EnvSettings, stickiness: float, flickers: bool = False) -> None:
        super().__init__(env)
        self._settings, self._stickiness, self._flickers = settings, stickiness, flickers
        self._pixels = settings.obs == "pixels"
        self._observes_images = self._pixels and is_screen(env.observation_space, settings.image_layout)
        shape = env.observation_space.shape or ()
        self._layout = layout_of(shape, settings.image_layout) if self._observes_images else None
        self._random = np.random.default_rng()
        self._held_action: Any = None
        self._steps, self._delay = 0, ActionDelay(settings.action_delay)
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
        result = self.env.reset(seed=seed, **{"options": options} if options else {})
        self._observation, info = two_values(result, self.env.observation_space)
        self._held_action, self._steps = None, 0
        self._delay.restart()
        if self._pixels:
            frame = self._process(self._screen(self._observation))
            self._observation = start_stack(frame, self._settings.frame_stack)
        return self.observation(), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        skip, total, earlier = self._settings.frame_skip, 0.0, None
        action = self._delay.exchange(action)
        for taken in range(1, skip + 1):
            sticks = self._stickiness and self._held_action is not None and self._random.random() < self._stickiness
            self._held_action = self._held_action if sticks else action
            given = copy.copy(self._held_action) if skip > 1 or self._stickiness else action  # an env may change it
            observation, reward, terminated, truncated, info = five_values(self.env.step(given))
            total += reward if type(reward) is float else self._one_number(reward)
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

    def _one_number(self, reward: Any) -> float:
        if np.size(reward) != 1:
            raise InputError(f"a reward must be one number, but {name_of(self.env)} gave {np.shape(reward)} of them")
        return np.asarray(reward).item()

    def observation(self) -> Any:
        """The latest observation. A stack is copied, so that a caller's changes cannot reach the next one."""
        return as_gymnasium(self._observation.copy()) if self._pixels else self._observation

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

    def _image_space(self) -> gymnasium.Space:
        if self._observes_images:
            screen = self._screen(np.zeros(self.env.observation_space.shape or (), np.uint8))
        elif self.env.render_mode != "rgb_array" and len(self.env.observation_space.shape or ()) > 2:
            raise InputError(
                f"obs pixels needs single uint8 frames or render_mode='rgb_array', but {name_of(self.env)} observes "
                f"{self.env.observation_space}; to convolve that, leave obs out and set torso to cnn"
            )
        else:  # only a picture tells its size
            self.env.reset(seed=0)
            screen = rendered(self.env)
        if self._settings.grayscale and screen.shape[2] not in (1, 3):
            raise InputError(
                f"grayscale needs RGB frames, but {name_of(self.env)} has {screen.shape[2]} channels; "
                "set grayscale to false, and frame_stack to 1 if they are a stack already"
            )
        space = gymnasium.spaces.Box(
            0, 255, start_stack(self._process(screen), self._settings.frame_stack).shape, np.uint8
        )
        if self._layout and self._layout.arranged_shape == space.shape:
            return ArrangedBox(space.low, space.high, self._layout)
        return space

    def _screen(self, observation: Any) -> np.ndarray:
        if not self._observes_images:
            return rendered(self.env)
        screen = np.asarray(observation)
        if screen.dtype != np.uint8:
            is_fractions = are_fractions_of_bytes(screen, self.env.observation_space)
            screen = as_picture(screen) if is_fractions else screen.astype(np.uint8)
        return self._layout.arrange(screen) if self._layout else np.atleast_3d(screen)

    def _process(self, frame: np.ndarray) -> np.ndarray:
        settings = self._settings
        if settings.pixelNoise:
            frame = pixel_noise(frame, self._random)
        if settings.randomBoxNoise:
            frame = box_noise(frame, self._random)
        if settings.grayscale:
            frame = to_grey(frame)
        return resize(frame, *settings.frame_shape) if settings.image_size else frame
