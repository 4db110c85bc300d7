"""The noise with which environments explore."""

import numpy as np

from tfrl.nets.policy import Policy
from tfrl.randomness import Key


def draw_noise(policy: Policy, key: Key, steps: int) -> np.ndarray:
    """[T, N, ...], from each environment's own stream."""
    period = policy.noise_period if policy.noise_period > 0 else steps
    draws = key.per_env("actions", lambda random: policy.noise(random, -(-steps // period)))
    return draws[np.arange(steps) // period]
