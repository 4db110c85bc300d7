"""The records that pass between environments, rewards and learners. Arrays are time-major: [T steps, N envs, ...].

An observation is always one array. For a `Dict` space it is a structured array with a field per key, so that code
which only stores and indexes observations never needs to know.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

State = dict[str, Any]
"""What `state()` returns and `load_state()` takes: dicts and lists of arrays, numbers, strings and None."""

Metrics = dict[str, float]


@dataclass(frozen=True)
class Step:
    """One step of N environments. An environment whose episode ended has already been reset."""

    observation: np.ndarray  # [N, ...]; where an episode ended, the first observation of the next one
    reward: np.ndarray  # [N] float64, the environment's own, summed over skipped frames
    terminated: np.ndarray  # [N] bool: the task ended, and nothing follows
    truncated: np.ndarray  # [N] bool: a time limit cut the episode short
    frames: np.ndarray  # [N] int, the control steps that this step took
    last_observations: dict[int, np.ndarray] = field(default_factory=dict)  # true last one of each ended episode
    episode_metrics: dict[int, Metrics] = field(default_factory=dict)  # what else an ended episode has to report

    @property
    def ended(self) -> np.ndarray:
        return self.terminated | self.truncated
