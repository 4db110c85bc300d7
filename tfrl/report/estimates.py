"""Statistics for few runs (Agarwal et al. 2021). Every interval is a 95% one, and NaN if it would rest on one run.

A score's interval is always Student's, since with a handful of runs the bootstrap's is far too narrow.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

_TAIL = 0.025


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def means_with_bands(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Over the runs of [runs, points] that are not NaN: the mean, half of Student's interval, and their number."""
    counts = np.isfinite(values).sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = np.nansum(values, axis=0) / counts
        errors = np.sqrt(np.nansum(np.square(values - means), axis=0) / (counts - 1) / counts)
    return means, stats.t.ppf(1 - _TAIL, counts - 1) * errors, counts


def mean(scores: np.ndarray) -> Estimate:
    (value,), (half,), _ = means_with_bands(scores[:, None])
    return Estimate(value, value - half, value + half)


def interquartile_mean(by_task: Sequence[np.ndarray]) -> Estimate:
    """The mean of the middle half of all tasks' scores.

    Its error follows from the scores clipped to that half (Tukey and McLaughlin 1963). Only their spread within each
    task counts, with Welch's degrees of freedom. With up to three runs of one task, this is `mean`.
    """
    pooled = np.sort(np.concatenate(by_task))
    middle = pooled[len(pooled) // 4 : len(pooled) - len(pooled) // 4]
    value, sizes = float(middle.mean()), np.array([len(scores) for scores in by_task])
    if sizes.min() < 2:
        return Estimate(value, np.nan, np.nan)
    variances = sizes * [np.clip(scores, middle[0], middle[-1]).var(ddof=1) for scores in by_task]  # of their sums
    if not variances.any():
        return Estimate(value, value, value)
    freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum() * (len(middle) - 1) / (len(pooled) - 1)
    half = float(stats.t.ppf(1 - _TAIL, max(freedom, 1)) * np.sqrt(variances.sum()) / len(middle))
    return Estimate(value, value - half, value + half)


def probability_of_improvement(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> Estimate:
    """The chance that, on a random task, a run of the first method beats one of the second. A tie counts half.

    The interval holds every chance θ that lies within 1.96 of its own standard errors of the estimate (Newcombe 2006,
    method 5). Unlike the bootstrap's, it does not shrink to a point when a few runs all win.
    """
    pairs = list(zip(first, second, strict=True))
    sizes = np.array([[len(own), len(other)] for own, other in pairs])
    value = float(np.mean([stats.mannwhitneyu(*pair, method="asymptotic").statistic for pair in pairs] / sizes.prod(1)))
    if sizes.min() < 2:
        return Estimate(value, np.nan, np.nan)
    chances = np.linspace(0, 1, 10_001)[:, None]
    shared = (1 - chances) / (2 - chances) + chances / (1 + chances)  # by pairs that have a run in common
    variances = chances * (1 - chances) * (1 + (sizes.mean(axis=1) - 1) * shared) / sizes.prod(axis=1)
    errors = np.sqrt(variances.sum(axis=1)) / len(pairs)
    plausible = chances[np.abs(chances[:, 0] - value) <= stats.norm.ppf(1 - _TAIL) * errors]
    return Estimate(value, float(plausible.min(initial=value)), float(plausible.max(initial=value)))
