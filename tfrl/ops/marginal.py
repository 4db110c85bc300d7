"""How far a Gaussian lies from a mixture of others."""

import numpy as np


class Marginal:
    """An even mixture of M diagonal Gaussians qⱼ, whose means and sds are [M, D]."""

    def __init__(self, means: np.ndarray, stds: np.ndarray) -> None:
        means, precisions = means.astype(np.float64), stds.astype(np.float64) ** -2
        self._weights = np.concatenate([precisions, -2 * means * precisions], axis=1).T / 2
        self._offsets = np.sum(np.square(means) * precisions - np.log(precisions) - 1, axis=1) / 2

    def divergences(self, means: np.ndarray, stds: np.ndarray, softness: float) -> np.ndarray:
        """−s·log meanⱼ exp(−KL(q ‖ qⱼ) / s) for each of B Gaussians q, which is a soft minimum of its KLs.

        With a softness s of 1, it estimates the KL from the mixture (Hershey and Olsen 2007). A greater one lets more
        members count, which a mixture of few and narrow ones needs.
        """
        means, stds = means.astype(np.float64), stds.astype(np.float64)
        kls = np.concatenate([np.square(means) + np.square(stds), means], axis=1) @ self._weights + self._offsets
        least = kls.min(axis=1, keepdims=True)  # this runs at every step, and scipy's logsumexp takes thrice as long
        nearness = np.exp((least - kls) / softness).mean(axis=1)
        return np.maximum(least[:, 0] - np.log(stds).sum(axis=1) - softness * np.log(nearness), 0)
