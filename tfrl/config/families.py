"""The built-in algorithms' tags by name."""

from tfrl.config.registry import ALGORITHMS

FAMILIES = {name: set(algorithm.tags) for name, algorithm in ALGORITHMS.items()}
