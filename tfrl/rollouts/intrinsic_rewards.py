"""Intrinsic rewards under an off-policy learner.

A step gets its own as it is taken, and the replay keeps the sum. An episodic bonus could not be worked out later.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from tfrl.core.data import Segment, Step, Table
from tfrl.core.randomness import Key
from tfrl.rewards.mixing import RewardMixer
from tfrl.rollouts.observation_log import ObservationLog
from tfrl.rollouts.runner import EnvRunner
from tfrl.world import SoloWorld


class IntrinsicRewards:
    """Keeps an iteration's steps as a segment, from which the bonus then learns as it does on-policy."""

    def __init__(self, runner: EnvRunner, mixer: RewardMixer, key: Key, steps: int, frame_stack: int) -> None:
        self._mixer, self._key, space = mixer, key, runner.envs.observation_space
        self._log = ObservationLog(space, runner.observation, steps, frame_stack)
        self._records: list[tuple[np.ndarray, ...]] = []
        nothing = np.zeros((0, *(runner.envs.action_space.shape or ())), runner.envs.action_space.dtype)
        self._idle = [(nothing, np.zeros(0), np.zeros(0, bool), np.zeros(0, bool))] * steps

    def added(self, observations: np.ndarray, executed: np.ndarray, step: Step, rewards: np.ndarray) -> np.ndarray:
        """The task's `rewards` for one step of all environments, with the bonus mixed in."""
        self._log.add(len(self._records), step)
        self._records.append((executed, step.reward, step.terminated, step.truncated))
        count = len(observations)
        table = np.concatenate([observations, step.observation])
        for env, last in step.last_observations.items():
            table[count + env] = last
        alone = self._segment(table, count + np.arange(count)[None], self._records[-1:])
        (mixed,) = self._mixer.mix(dataclasses.replace(alone, rewards=rewards[None]), SoloWorld())
        return mixed.rewards[0]

    def segment(self) -> Segment:
        """A rank that does not act has one of no environments."""
        return self._segment(*self._log.finish(), self._records or self._idle)

    def _segment(self, table: Table, next_rows: np.ndarray, records: Sequence[tuple[np.ndarray, ...]]) -> Segment:
        executed, rewards, terminated, truncated = map(np.array, zip(*records, strict=True))
        unused, log_probs = np.zeros((len(table), 0), np.float32), np.zeros(rewards.shape, np.float32)
        return Segment(
            table, unused, next_rows, executed, executed, log_probs, rewards, terminated, truncated, self._key, unused
        )
