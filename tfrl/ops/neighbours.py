"""Nearest neighbours, by brute force."""

import numpy as np


class Neighbours:
    """Among [M, D] points."""

    def __init__(self, points: np.ndarray) -> None:
        self._centre = points.mean(axis=0)  # or the sum in `distances` would lose small ones to rounding
        self._doubled = -2 * (points - self._centre)
        self._squares = np.square(points - self._centre).sum(axis=1)

    def distances(self, queries: np.ndarray, count: int) -> np.ndarray:
        """The Euclidean distances from each of [B, D] queries to its `count` nearest points, in no order."""
        queries, count = queries - self._centre, min(count, len(self._squares))
        squares = queries @ self._doubled.T
        squares += self._squares
        squares.partition(count - 1, axis=1)
        return np.sqrt(np.maximum(squares[:, :count] + np.square(queries).sum(axis=1, keepdims=True), 0))
