"""Means and variances that can be merged across batches and across ranks."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tfrl.core.data import State
from tfrl.world import World


@dataclass(frozen=True)
class Moments:
    """The count, mean and population variance of samples, in float64."""

    count: float
    mean: np.ndarray
    variance: np.ndarray

    @classmethod
    def empty(cls, shape: tuple[int, ...] = ()) -> Self:
        return cls(0.0, np.zeros(shape), np.ones(shape))

    @classmethod
    def of(cls, samples: np.ndarray) -> Self:
        """The moments along the first axis."""
        if len(samples) == 0:
            return cls.empty(samples.shape[1:])
        return cls(float(len(samples)), samples.mean(0, dtype=np.float64), samples.var(0, dtype=np.float64))

    @property
    def std(self) -> np.ndarray:
        """Never zero, so that it can divide."""
        return np.sqrt(self.variance + 1e-8)

    def __add__(self, other: "Moments") -> "Moments":
        """The moments of both sets of samples together (Chan et al. 1979)."""
        if other.count == 0:
            return self
        weight = other.count / (self.count + other.count)
        gap = other.mean - self.mean
        variance = (1 - weight) * self.variance + weight * other.variance + weight * (1 - weight) * gap**2
        return Moments(self.count + other.count, self.mean + weight * gap, variance)

    def pooled(self, world: World) -> "Moments":
        """The moments of all ranks' samples together."""
        totals = world.sum(np.append(self.count * self.mean, self.count))
        count = float(totals[-1])
        if count == 0:
            return self
        mean = totals[:-1].reshape(np.shape(self.mean)) / count
        return Moments(count, mean, world.sum(self.count * (self.variance + (self.mean - mean) ** 2)) / count)

    def state(self) -> State:
        return {"count": self.count, "mean": np.asarray(self.mean), "variance": np.asarray(self.variance)}


def standardize(samples: np.ndarray, world: World) -> np.ndarray:
    """(x − mean) / sd along the first axis, with the moments of all ranks' samples."""
    moments = Moments.of(samples).pooled(world)
    return ((samples - moments.mean) / moments.std).astype(np.float32)


def whitening_matrix(covariance: np.ndarray, floor: float) -> np.ndarray:
    """(Σ + floor·I)^(−½), which decorrelates while changing the axes least (ZCA; Bell and Sejnowski 1997)."""
    variances, directions = np.linalg.eigh(covariance)
    return directions / np.sqrt(np.maximum(variances, 0) + floor) @ directions.T


def explained_variance(predictions: np.ndarray, targets: np.ndarray, world: World) -> float:
    """1 − Var(targets − predictions) / Var(targets) over all ranks: 1 is perfect, 0 is no better than a constant."""
    residual, total = Moments.of(np.stack([targets - predictions, targets], axis=1)).pooled(world).variance
    return float(1 - residual / total) if total > 0 else float("nan")
