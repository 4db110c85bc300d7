"""Nearest neighbours, by brute force."""

import numpy as np


def nearest_distances(queries: np.ndarray, points: np.ndarray, count: int) -> np.ndarray:
    """The Euclidean distances from each of [B, D] queries to its `count` nearest of [M, D] points, in no order."""
    centre, count = points.mean(axis=0), min(count, len(points))
    queries, points = queries - centre, points - centre  # or the sum below would lose small distances to rounding
    squares = np.square(points).sum(axis=1) - 2 * queries @ points.T
    nearest = np.partition(squares, count - 1, axis=1)[:, :count]
    return np.sqrt(np.maximum(nearest + np.square(queries).sum(axis=1, keepdims=True), 0))
