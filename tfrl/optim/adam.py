"""All-reduced Adam."""

from typing import Any

from tfrl.optim.objective import Objective
from tfrl.optim.optimizer import Optimizer
from tfrl.runtime.backend import tf

BETA_1, BETA_2 = 0.9, 0.999


class Adam(Optimizer):
    """Adam (Kingma and Ba 2015), in the form at the end of their section 2.

    m ← β₁·m + (1 − β₁)·g        v ← β₂·v + (1 − β₂)·g²
    θ ← θ − α·√(1 − β₂ᵗ) / (1 − β₁ᵗ) · m / (√v + ε)
    """

    slot_names = ("mean", "square")

    def __init__(self, objective: Objective, *, epsilon: float = 1e-8, **limits: Any) -> None:
        super().__init__(objective, **limits)
        self._epsilon = epsilon

    def rule(self, gradient: tf.Tensor, *slots: tf.Tensor) -> tuple[tf.Tensor, ...]:
        mean = BETA_1 * slots[0] + (1 - BETA_1) * gradient
        square = BETA_2 * slots[1] + (1 - BETA_2) * tf.square(gradient)
        return mean / (tf.sqrt(square) + self._epsilon), mean, square

    def corrected(self, step_size: float, step: int) -> float:
        return step_size * (1 - BETA_2**step) ** 0.5 / (1 - BETA_1**step)
