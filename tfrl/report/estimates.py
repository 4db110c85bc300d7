"""Statistics for few runs (Agarwal et al. 2021). Every interval is a 95% one, and NaN if it would rest on one run.

A score's interval is always Student's, since with a handful of runs the bootstrap's is far too narrow.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

RESAMPLES = 10_000
_TAIL = 0.025
_MOST_DRAWS = 10_000_000  # held in memory at once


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
    """The chance that, on a random task, a run of the first method beats one of the second. A tie counts half."""

    def chance(samples: Sequence[np.ndarray]) -> np.ndarray:
        pairs = zip(samples[: len(first)], samples[len(first) :], strict=True)
        return np.mean([_wins(own, other) for own, other in pairs], axis=0)

    ranks = [_joint_ranks(own, other) for own, other in zip(first, second, strict=True)]
    return _stratified_bootstrap(chance, [pair[side] for side in (0, 1) for pair in ranks])


def _joint_ranks(own: np.ndarray, other: np.ndarray) -> list[np.ndarray]:
    """Whole numbers from 0, in the order of the scores."""
    return np.split(np.unique(np.concatenate([own, other]), return_inverse=True)[1], [len(own)])


def _wins(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For each row of two [resamples, runs] of ranks. Counting each rank spares comparing every pair of runs."""
    levels = 1 + max(own.max(), other.max())
    offsets = levels * np.arange(len(own))[:, None]
    counts = np.bincount((other + offsets).ravel(), minlength=levels * len(own)).reshape(-1, levels)
    beaten = counts.cumsum(axis=1) - counts / 2
    return beaten.ravel()[own + offsets].mean(axis=1) / other.shape[1]


def _stratified_bootstrap(
    statistic: Callable[[Sequence[np.ndarray]], np.ndarray], strata: Sequence[np.ndarray]
) -> Estimate:
    """Percentiles over resamples in which each stratum draws from its own runs. The same runs give the same result."""
    value, random = statistic([scores[None] for scores in strata]).item(), np.random.default_rng(0)
    if min(map(len, strata)) < 2:
        return Estimate(value, np.nan, np.nan)
    at_once = max(1, _MOST_DRAWS // sum(map(len, strata)))
    sizes = np.diff([*range(0, RESAMPLES, at_once), RESAMPLES])
    resampled = [statistic([random.choice(np.sort(each), (size, len(each))) for each in strata]) for size in sizes]
    return Estimate(value, *np.quantile(np.concatenate(resampled), [_TAIL, 1 - _TAIL]).tolist())
