"""Statistics for judging a bonus. Each is NaN where it is undefined."""

import math

import numpy as np

_RIDGES = 10.0 ** np.arange(-6, 4)


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Pearson's r."""
    if len(first) < 2 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return math.nan
    return float(np.corrcoef(first, second)[0, 1])


def unexplained(values: np.ndarray, causes: np.ndarray) -> np.ndarray:
    """What is left of [B] values after a least-squares fit by the first four powers of each of the [B, D] causes."""
    powers = np.concatenate([causes.astype(np.float64) ** power for power in range(1, 5)], axis=1)
    powers = np.column_stack([powers, np.ones(len(values))])
    left = values - powers @ np.linalg.lstsq(powers, values)[0]
    return left if left.std() > 1e-5 * np.abs(values).max() else np.zeros_like(left)  # not mere rounding


def area_under_curve(positives: np.ndarray, negatives: np.ndarray, are_alike: np.ndarray, fewest: int = 1) -> float:
    """P(positive > negative) + ½·P(positive = negative), the area under the ROC curve. Chance is 0.5.

    Only the pairs that `are_alike`, [P, N], are compared. Each positive with a partner counts once, and there must be
    `fewest` of those.
    """
    partners = are_alike.sum(axis=1)
    if np.count_nonzero(partners) < fewest:
        return math.nan
    wins = (are_alike * (1 + np.sign(positives[:, None] - negatives)) / 2).sum(axis=1)
    return float(np.mean(wins[partners > 0] / partners[partners > 0]))


def matched_pairs(first: np.ndarray, second: np.ndarray, caliper: float) -> np.ndarray:
    """[F, S]: for each of the first values, the nearest second ones that differ from it by under this share.

    There are as many above it as below, since otherwise the more crowded side would bias a comparison.
    """
    order = np.argsort(second)
    bounds = (first * (1 - caliper), first, first * (1 + caliper))
    lowest, middle, highest = (np.searchsorted(second[order], bound)[:, None] for bound in bounds)
    reach, ranks = np.minimum(middle - lowest, highest - middle), np.argsort(order)
    return (middle - reach <= ranks) & (ranks < middle + reach)


def held_out_r2(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """R² on the last quarter of the rows of each of the [B, D] targets, by ridge regression on the other rows.

    Each target's penalty is the one with the least leave-one-out error on those other rows.
    """
    count = len(features) * 3 // 4
    features = (features - features[:count].mean(0, dtype=np.float64)) / (features[:count].std(0) + 1e-8)
    targets = targets - targets[:count].mean(0, dtype=np.float64)
    left, singular, right = np.linalg.svd(features[:count], full_matrices=False)
    projected = left.T @ targets[:count]

    errors, predictions = [], []
    for ridge in count * _RIDGES:
        gains = singular / (singular**2 + ridge)
        residuals = targets[:count] - left * (gains * singular) @ projected
        leverages = left**2 @ (gains * singular) + 1 / count
        errors.append(np.square(residuals / (1 - leverages[:, None])).mean(0))
        predictions.append(features[count:] @ right.T * gains @ projected)
    best = np.take_along_axis(np.array(predictions), np.argmin(errors, axis=0)[None, None], axis=0)[0]

    variances = targets[count:].var(0)
    return 1 - np.square(targets[count:] - best).mean(0) / np.where(variances > 1e-12, variances, np.nan)
