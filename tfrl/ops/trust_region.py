"""The two searches of a trust-region step (Schulman et al. 2015, appendix C)."""

from collections.abc import Callable

import numpy as np

Product = Callable[[np.ndarray], np.ndarray]


def conjugate_gradient(product: Product, target: np.ndarray, iterations: int, tolerance: float = 1e-10) -> np.ndarray:
    """Approximately solves A·x = b, given only v ↦ A·v for a symmetric positive definite A.

    It stops early once the squared residual has shrunk by `tolerance`, or where A shows no curvature.
    """
    solution = np.zeros_like(target)
    residual, direction = target.copy(), target.copy()
    squared_residual = initial = _dot(residual, residual)
    for _ in range(iterations):
        if squared_residual <= tolerance * initial:
            break
        image = product(direction)
        curvature = _dot(direction, image)
        if not curvature > 0:
            break
        step = squared_residual / curvature
        solution += step * direction
        residual -= step * image
        squared_residual, previous = _dot(residual, residual), squared_residual
        direction = residual + squared_residual / previous * direction
    return solution


def natural_step(fisher_product: Product, gradient: np.ndarray, max_kl: float, iterations: int) -> np.ndarray:
    """The step along F⁻¹·g whose quadratic estimate of the KL, ½·sᵀ·F·s, is `max_kl`. Zero if there is none."""
    direction = conjugate_gradient(fisher_product, gradient, iterations)
    estimated_kl = 0.5 * _dot(direction, fisher_product(direction))
    return direction * np.sqrt(max_kl / estimated_kl) if estimated_kl > 0 else np.zeros_like(direction)


def backtrack(accepts: Callable[[float], bool], tries: int = 10) -> float:
    """The first of 1, ½, ¼, ... that is accepted, or 0."""
    return next((0.5**halvings for halvings in range(tries) if accepts(0.5**halvings)), 0.0)


def _dot(first: np.ndarray, second: np.ndarray) -> float:
    # BLAS may round differently with another number of threads, and every rank must take the same branches.
    return float(np.sum(first * second, dtype=np.float64))
