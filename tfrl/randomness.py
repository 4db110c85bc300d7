"""Random streams that depend on what they are for, never on which rank draws them."""

import zlib

import numpy as np


def stream(seed: int, purpose: str, *indices: int) -> np.random.Generator:
    """An independent generator for each (seed, purpose, indices), such as (0, "physics", global env index)."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()), *indices)))
