"""The noise with which environments explore."""

import numpy as np

from tfrl.config.resolve import Config
from tfrl.config.settings.off_policy import ExplorationSettings
from tfrl.core.randomness import Key
from tfrl.policies.behaviour import BehaviourPolicy
from tfrl.policies.policy import Policy


def draw_noise(policy: Policy, key: Key, steps: int) -> np.ndarray:
    """[T, N, ...], from each environment's own stream."""
    period = policy.noise_period if policy.noise_period > 0 else steps
    draws = key.per_env("actions", lambda random: policy.noise(random, -(-steps // period)))
    return draws[np.arange(steps) // period]


def draw_perturbations(policy: BehaviourPolicy, key: Key, randomness: np.ndarray) -> np.ndarray:
    """The same for an off-policy learner, given each action's chance of being uniformly random, [T, all envs]."""
    streams = zip(key.streams("actions"), key.envs, strict=True)
    return np.stack([policy.perturbation(random, randomness[:, env]) for random, env in streams], axis=1)


def scheduled_randomness(config: Config, policy: BehaviourPolicy, fractions_done: np.ndarray, envs: int) -> np.ndarray:
    """That chance, ε, for steps at these points of the run, [T, all envs]."""
    chances: np.ndarray | float = policy.usual_randomness
    if "actors" in config.tags:
        settings = config[ExplorationSettings]
        chances = settings.epsilon_base ** (1 + settings.epsilon_spread * np.arange(envs) / max(envs - 1, 1))
    elif "epsilon" in config.tags:
        settings = config[ExplorationSettings]
        ends = [settings.epsilon_start, settings.epsilon_end]
        chances = np.interp(fractions_done, [0, settings.epsilon_fraction], ends)[:, None]
    return np.full((len(fractions_done), envs), chances)
