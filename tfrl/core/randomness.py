"""Random streams that depend on what they are for, never on which rank draws them."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


def stream(seed: int, purpose: str, *indices: int) -> np.random.Generator:
    """An independent generator for each (seed, purpose, indices), such as (0, "physics", global env index)."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()), *indices)))


@dataclass(frozen=True)
class Key:
    """The source of all randomness in one iteration. It has no state, so checkpoints need not save it."""

    seed: int
    iteration: int
    envs: range  # the global indices of this rank's environments
    total_envs: int
    part: int = 0  # which of the iteration's segments

    def per_env(self, purpose: str, draw: Callable[[np.random.Generator], np.ndarray], epoch: int = 0) -> np.ndarray:
        """Stacks one [T, ...] draw from each environment's own stream into [T, N, ...]."""
        generators = self.streams(purpose, epoch) or [stream(self.seed, purpose)]  # without envs, for the shape
        return np.stack([draw(generator) for generator in generators], axis=1)[:, : len(self.envs)]

    def streams(self, purpose: str, epoch: int = 0) -> list[np.random.Generator]:
        moment = (self.iteration, epoch, self.part) if self.part else (self.iteration, epoch)
        return [stream(self.seed, purpose, env, *moment) for env in self.envs]
