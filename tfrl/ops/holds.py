"""Exploration that lasts for several steps."""

import numpy as np


def run_starts(random: np.random.Generator, steps: int, longest: int) -> np.ndarray:
    """Cuts time into runs, and gives the first step of each step's run, [steps].

    A run has n steps with odds 1/n², as in εz-greedy (Dabney et al. 2021), and longer ones are cut to `longest`.
    Repeating a run's first draw keeps the share of random actions, but they no longer cancel each other out.
    """
    lengths = np.minimum(random.zipf(2.0, steps), longest)
    return np.repeat(np.cumsum(lengths) - lengths, lengths)[:steps]
