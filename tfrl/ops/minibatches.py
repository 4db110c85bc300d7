"""Minibatches that are the same however many ranks share the environments."""

import numpy as np

from tfrl.core.randomness import Key


def minibatches(key: Key, steps: int, count: int, purpose: str, epoch: int) -> list[np.ndarray]:
    """This rank's rows of each of `count` global minibatches, which together cover a segment once.

    Each environment shuffles its own steps. The shuffled steps of all environments are then dealt into one line,
    environment by environment, and the line is cut into equal pieces. So every rank has an even share of each piece.
    """
    local_envs = len(key.envs)
    shuffled_steps = key.per_env(purpose, lambda generator: generator.permutation(steps), epoch)
    rows = (shuffled_steps * local_envs + np.arange(local_envs)).ravel()
    places_in_line = (np.arange(steps)[:, None] * key.total_envs + np.asarray(key.envs)).ravel()
    length = steps * key.total_envs
    count = min(count, length)
    return np.split(rows, np.searchsorted(places_in_line, np.arange(1, count) * length // count))


def epochs(key: Key, steps: int, count: int, purpose: str, passes: int) -> list[np.ndarray]:
    """The minibatches of several passes, one pass after another."""
    return [rows for epoch in range(passes) for rows in minibatches(key, steps, count, purpose, epoch)]
