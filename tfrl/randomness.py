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

    def per_env(self, purpose: str, draw: Callable[[np.random.Generator], np.ndarray], epoch: int = 0) -> np.ndarray:
        """Stacks one [T, ...] draw from each environment's own stream into [T, N, ...]."""
        return np.stack([draw(stream(self.seed, purpose, env, self.iteration, epoch)) for env in self.envs], axis=1)
