"""Environments as the agent sees them through the foreground, which meets each new frame once."""

import collections
import dataclasses
from collections.abc import Sequence

import numpy as np

from tfrl.core.data import State, Step
from tfrl.envs import EnvBatch
from tfrl.envs.frames import start_stack
from tfrl.foreground.fitting import FRAMES_PER_EPISODE
from tfrl.foreground.network import Foreground
from tfrl.ops.stacks import newest_frames, push_frames

SAMPLED_EPISODES = 64  # over all ranks
RECENT = 100


class EpisodeSamples:
    """Evenly spread frames of one environment's latest episodes, whatever their length."""

    def __init__(self, episodes: int) -> None:
        self.episodes: collections.deque[list[np.ndarray]] = collections.deque(maxlen=episodes)
        self._time, self._stride = 0, 1

    def start_episode(self) -> None:
        self.episodes.append([])
        self._time, self._stride = 0, 1

    def add(self, frame: np.ndarray) -> None:
        if self._time % self._stride == 0:
            if len(self.episodes[-1]) == FRAMES_PER_EPISODE:
                self.episodes[-1], self._stride = self.episodes[-1][::2], 2 * self._stride
            self.episodes[-1].append(frame.copy())
        self._time += 1

    def state(self) -> State:
        return {"episodes": [np.array(each) for each in self.episodes], "time": self._time, "stride": self._stride}

    def load_state(self, state: State) -> None:
        self.episodes.clear()
        self.episodes.extend(list(each) for each in state["episodes"])
        self._time, self._stride = state["time"], state["stride"]


class MaskedBatch:
    """An `EnvBatch`. `recent` has the latest whole observations of its first environment, for people to see."""

    def __init__(
        self, envs: EnvBatch, foreground: Foreground, frame_stack: int, indices: range, total_envs: int
    ) -> None:
        self._envs, self._foreground, self._frame_stack = envs, foreground, frame_stack
        self._panorama = foreground.panorama
        self.num_envs, self.description, self.files = envs.num_envs, envs.description, envs.files
        self.observation_space, self.action_space = envs.observation_space, envs.action_space
        self._new_channels = foreground.panorama.shape[-1] // frame_stack
        self.exact = True
        per_env = max(2, -(-SAMPLED_EPISODES // total_envs))  # for the first environments by global index
        self.samples = [EpisodeSamples(per_env) for index in indices if index < SAMPLED_EPISODES // 2]
        self.recent: collections.deque[np.ndarray] = collections.deque(maxlen=RECENT)

    def reset(self) -> np.ndarray:
        observations = self._envs.reset()
        self._stacks = self._foreground.shown(self._panorama.of(observations)).copy()
        self._note(observations, starting=range(self.num_envs))
        return self._panorama.put(self._stacks, observations)

    def step(self, actions: np.ndarray) -> Step:
        step = self._envs.step(actions)
        if not self._foreground.is_active:
            return step
        panorama, ended = self._panorama, sorted(step.last_observations)
        frames = self._foreground.shown(newest_frames(panorama.of(step.observation), self._new_channels))
        firsts = frames[ended]
        if ended:
            lasts = np.array([panorama.of(step.last_observations[env]) for env in ended])
            frames[ended] = self._foreground.shown(lasts[..., -self._new_channels :])
        push_frames(self._stacks, frames)
        shown_lasts = {env: panorama.put(self._stacks[env], step.last_observations[env]) for env in ended}
        self._stacks[ended] = start_stack(firsts, self._frame_stack)
        self._note(step.observation, starting=ended)
        shown = panorama.put(self._stacks, step.observation)
        return dataclasses.replace(step, observation=shown, last_observations=shown_lasts)

    def _note(self, observations: np.ndarray, starting: Sequence[int]) -> None:
        if not self._foreground.is_active:
            return
        self.recent.extend(observations[:1].copy())
        images = self._panorama.of(observations)
        for env, samples in enumerate(self.samples):
            if env in starting:
                samples.start_episode()
            samples.add(images[env, ..., -self._foreground.channels :])

    def count_kept(self) -> tuple[int, int]:
        """How many values of the latest observations are not hidden, and how many there are."""
        return int(np.count_nonzero(self._stacks)), self._stacks.size

    def picture(self, index: int, size: int) -> np.ndarray:
        return self._envs.picture(index, size)

    def state(self) -> list[State | None]:
        """The stacks are saved as they were shown, since the network may have changed since."""
        states = self._envs.state()
        if not self._foreground.is_active:
            return states
        own = [{"shown": stack.copy()} for stack in self._stacks]
        for entry, samples in zip(own, self.samples, strict=False):
            entry["samples"] = samples.state()
        return [state and entry | {"whole": state} for state, entry in zip(states, own, strict=True)]

    def load_state(self, states: Sequence[State | None]) -> np.ndarray:
        is_active = self._foreground.is_active
        observations = self._envs.load_state([state and state["whole"] for state in states] if is_active else states)
        self._stacks, self.exact = self._foreground.shown(self._panorama.of(observations)).copy(), self._envs.exact
        for env, state in enumerate(states if is_active else ()):
            if state:
                self._stacks[env] = state["shown"]
            if state and "samples" in state:
                self.samples[env].load_state(state["samples"])
            elif env < len(self.samples):
                self.samples[env].start_episode()
        return self._panorama.put(self._stacks, observations)

    def close(self) -> None:
        self._envs.close()
