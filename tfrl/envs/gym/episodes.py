"""One Gymnasium environment whose episodes can be saved and continued."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from tfrl.core.data import State
from tfrl.envs.batch import EpisodeSeeds
from tfrl.envs.gym.atari import AtariEnv
from tfrl.envs.gym.infos import InfoLog
from tfrl.envs.gym.pipeline import FRAMES, Pipeline
from tfrl.envs.spaces import pack_observation

LONGEST_REPLAY = 100_000  # steps
LARGEST_REPLAY = 2**23  # bytes of actions


class Episodes:
    """Gymnasium has no way to save an environment, so this keeps the episode's seed and actions and plays them again.

    An emulator can be saved, and is.
    """

    def __init__(self, env: Pipeline, seeds: EpisodeSeeds, log_info: Sequence[str] = ()) -> None:
        self.env = env
        self.infos = InfoLog(log_info)
        self._seeds = seeds
        self._space, self._action_space = env.observation_space, env.action_space
        self._actions: bytearray | None = None  # None also once an episode has grown too long to keep
        action_bytes = np.zeros(self._action_space.shape or (), self._action_space.dtype).nbytes
        self._capacity = min(LONGEST_REPLAY * action_bytes, LARGEST_REPLAY)
        self._return = 0.0
        self._is_discrete = isinstance(self._action_space, spaces.Discrete)
        self._layout = (self._space.shape, self._space.dtype)
        self._interrupted: tuple[State | None, np.ndarray] | None = None  # the state and observation to return to

    def start(self) -> np.ndarray:
        return self._begin(self._seeds.next())

    @property
    def is_interrupted(self) -> bool:
        return self._interrupted is not None

    def interrupt(self) -> None:
        if self._interrupted is None and self._seeds.current is not None:
            self._interrupted = self.state(), self._own(self.env.observation())

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Takes an action of the space's own dtype and shape.

        An interrupted episode is first played again. If that fails, it is cut short by a step of no frames.
        """
        if self._interrupted is not None:
            state, last = self._interrupted
            if state is None or self.load_state(state) is None:
                return last, 0.0, False, True, {FRAMES: 0}
        if self._actions is not None:
            self._actions += action.tobytes()
            if len(self._actions) > self._capacity:
                self._actions = None
        given = int(action) if self._is_discrete else action.copy()
        observation, reward, terminated, truncated, info = self.env.step(given)
        self._return += reward
        self.infos.add(info)
        return self._own(observation), reward, terminated, truncated, info

    def state(self) -> State | None:
        if self._interrupted is not None:
            return self._interrupted[0]
        if isinstance(self.env, AtariEnv) and self._seeds.current is not None:
            return {"seeds": self._seeds.state(), "snapshot": self.env.state(), "infos": self.infos.state()}
        if self._actions is None:
            return None
        actions = np.frombuffer(bytes(self._actions), self._action_space.dtype)
        shape = self._action_space.shape or ()
        return {"seeds": self._seeds.state(), "actions": actions.reshape(-1, *shape), "outcome": self._outcome()}

    def load_state(self, state: State) -> np.ndarray | None:
        """The observation, or None if the environment did not arrive where it had been."""
        observation = self._begin(self._seeds.load_state(state["seeds"]))
        if "snapshot" in state:
            self.env.load_state(state["snapshot"])
            self.infos.load_state(state.get("infos", {}))
            return self._own(self.env.observation())
        for action in state["actions"]:
            observation, _, terminated, truncated, _ = self.step(action)
            if terminated or truncated:
                return None
        return observation if self._outcome() == state["outcome"] else None

    def _begin(self, seed: int) -> np.ndarray:
        self._actions, self._return, self._interrupted = bytearray(), 0.0, None
        self.infos.clear()
        return self._own(self.env.reset(seed=seed)[0])

    def _own(self, observation: Any) -> np.ndarray:
        """A copy, since many environments write each observation into the same array."""
        if type(observation) is np.ndarray and (observation.shape, observation.dtype) == self._layout:
            return observation.copy()
        return pack_observation(self._space, observation).copy()

    def _outcome(self) -> str:
        """A digest of where the episode stands."""
        return hashlib.sha256(self._own(self.env.observation()).tobytes() + repr(self._return).encode()).hexdigest()
