"""All-reduced RMSprop."""

from typing import Any

from tfrl.optim.objective import Objective
from tfrl.optim.optimizer import Optimizer
from tfrl.runtime.backend import tf


class RMSprop(Optimizer):
    """RMSprop (Tieleman and Hinton 2012), with ε inside the root as in A3C's paper.

    v ← ρ·v + (1 − ρ)·g²        θ ← θ − α·g / √(v + ε)
    """

    slot_names: tuple[str, ...] = ("square",)

    def __init__(self, objective: Objective, *, square_decay: float, epsilon: float, **limits: Any) -> None:
        super().__init__(objective, **limits)
        self._square_decay, self._epsilon = square_decay, epsilon

    def rule(self, gradient: tf.Tensor, *slots: tf.Tensor) -> tuple[tf.Tensor, ...]:
        square = self._square_decay * slots[0] + (1 - self._square_decay) * tf.square(gradient)
        return gradient / tf.sqrt(square + self._epsilon), square


class CentredRMSprop(RMSprop):
    """Divides by the gradient's sd instead (Graves 2013):  m ← ρ·m + (1 − ρ)·g        θ ← θ − α·g / √(v − m² + ε)"""

    slot_names = ("square", "mean")

    def rule(self, gradient: tf.Tensor, *slots: tf.Tensor) -> tuple[tf.Tensor, ...]:
        square = super().rule(gradient, *slots)[1]
        mean = self._square_decay * slots[1] + (1 - self._square_decay) * gradient
        return gradient / tf.sqrt(tf.nn.relu(square - tf.square(mean)) + self._epsilon), square, mean
