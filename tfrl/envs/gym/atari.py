"""Atari games with the usual preprocessing (Mnih et al. 2015; sticky actions from Machado et al. 2018)."""

import atexit
import gc
import re
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from tfrl.config.settings.environment import EnvSettings
from tfrl.core.data import State
from tfrl.core.errors import InputError
from tfrl.envs.gym.ids import make_registered
from tfrl.envs.gym.pipeline import STICKINESS, Pipeline

EPISODE_METRICS = "episode_metrics"
"""The key in a step's `info` for numbers to log if the episode ends there."""

LOST_LIFE = "lost_life"

_ROOM_ADDRESS = {"montezuma_revenge": 3}  # in the console's memory

# Importing TensorFlow freezes the objects made before it, and ALE complains at length of any emulator left at exit.
atexit.register(gc.unfreeze)


def require_saveable_emulator() -> None:
    import ale_py

    if [int(number) for number in re.findall(r"\d+", ale_py.__version__)[:2]] < [0, 12]:
        raise InputError(
            f"ale-py {ale_py.__version__} cannot save a game for a checkpoint: pip install --upgrade 'ale-py>=0.12'"
        )


class AtariEnv(Pipeline):
    """A game whose emulator is deterministic: all chance comes from the seed given to `reset`."""

    def __init__(self, spec: EnvSpec, settings: EnvSettings) -> None:
        stickiness = STICKINESS if settings.stickyAtari else spec.kwargs.get("repeat_action_probability", 0.0)
        self._game = _Game(spec, noop_max=0 if stickiness else settings.noop_max)
        super().__init__(self._game, settings, stickiness, flickers=True)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        lives = self._game.lives()
        observation, reward, terminated, truncated, info = super().step(action)
        return observation, reward, terminated, truncated, info | {LOST_LIFE: self._game.lives() < lives}

    def state(self) -> State:
        return {"pipeline": super().state(), "game": self._game.state()}

    def load_state(self, state: State) -> None:
        self._game.load_state(state["game"])
        super().load_state(state["pipeline"])


class _Game(gymnasium.Wrapper):
    """Single frames, observed as memory so that skipped ones are never converted to RGB."""

    def __init__(self, spec: EnvSpec, noop_max: int) -> None:
        arguments = {"frameskip": 1, "repeat_action_probability": 0.0, "max_num_frames_per_episode": None}
        game = make_registered(spec, obs_type="ram", render_mode="rgb_array", **arguments).unwrapped
        super().__init__(game)
        self._noop_max = noop_max
        self._room_address = _ROOM_ADDRESS.get(spec.kwargs["game"])
        self._rooms: set[int] = set()
        self._emulator = game.ale  # type: ignore[attr-defined]
        # Seeding reloads the cartridge, which is slow, so it is done once and each episode starts from a copy.
        game.reset(seed=0)
        self._switched_on = self._emulator.cloneState(include_rng=True)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self.np_random = np.random.default_rng(seed)
        self._emulator.restoreState(self._switched_on)
        memory, info = self.env.reset()
        for _ in range(self.np_random.integers(1, self._noop_max + 1) if self._noop_max else 0):
            self._emulator.act(0)  # the joystick at rest, which is not among every game's actions
            if self._emulator.game_over():
                memory, info = self.env.reset()
            memory = self._emulator.getRAM()
        self._rooms.clear()
        return memory, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        memory, reward, terminated, truncated, info = self.env.step(action)
        if self._room_address is not None:
            self._rooms.add(int(memory[self._room_address]))
            info[EPISODE_METRICS] = {"rooms_visited": float(len(self._rooms))}
        return memory, reward, terminated, truncated, info

    def lives(self) -> int:
        return self._emulator.lives()

    def state(self) -> State:
        emulator = self._emulator.cloneState(include_rng=True).serialize()
        return {"emulator": np.frombuffer(emulator, np.uint8), "rooms": sorted(self._rooms)}

    def load_state(self, state: State) -> None:
        self._emulator.restoreState(type(self._switched_on)(state["emulator"].tobytes()))
        self._rooms = {int(room) for room in state["rooms"]}
