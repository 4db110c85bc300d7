"""All-reduced Adam."""

from typing import Any

import numpy as np

from tfrl.backend import Compiled, tf
from tfrl.data import Metrics, State
from tfrl.optim.objective import Objective

BETA_1, BETA_2 = 0.9, 0.999


class Adam:
    """Adam (Kingma and Ba 2015, in the form at the end of their section 2) on an objective's all-reduced gradient.

        m ← β₁·m + (1 − β₁)·g        v ← β₂·v + (1 − β₂)·g²
        θ ← θ − α·√(1 − β₂ᵗ) / (1 − β₁ᵗ) · m / (√v + ε)

    Every rank applies the same gradient to the same weights, so the weights never need to be sent.
    """

    def __init__(self, objective: Objective, *, epsilon: float = 1e-8, max_norm: float | None = None) -> None:
        self.objective = objective
        self._epsilon = epsilon
        self._max_norm = max_norm
        self._steps = 0
        self._mean = tf.Variable(tf.zeros(objective.parameters.size))
        self._square = tf.Variable(tf.zeros(objective.parameters.size))
        self._move = Compiled(self._move_weights)

    def step(self, *inputs: Any, step_size: float) -> Metrics:
        """One step on this rank's part of a minibatch. Returns the whole minibatch's metrics."""
        gradient, metrics = self.objective.gradient(*inputs)
        return metrics | {"gradient_norm": self.apply(gradient, step_size)}

    def apply(self, gradient: np.ndarray, step_size: float) -> float:
        """Follows an all-reduced gradient, clipped to `max_norm`. Returns its norm before clipping."""
        norm = float(np.sqrt(np.einsum("i,i", gradient, gradient, dtype=np.float64)))
        if self._max_norm is not None and norm > self._max_norm:
            gradient = gradient * np.float32(self._max_norm / norm)
        self._steps += 1
        self._move(gradient, np.float32(step_size * (1 - BETA_2**self._steps) ** 0.5 / (1 - BETA_1**self._steps)))
        return norm

    def _move_weights(self, gradient: tf.Tensor, corrected_step_size: tf.Tensor) -> None:
        mean = self._mean.assign(BETA_1 * self._mean + (1 - BETA_1) * gradient)
        square = self._square.assign(BETA_2 * self._square + (1 - BETA_2) * tf.square(gradient))
        parameters = self.objective.parameters
        moves = parameters.split(corrected_step_size * mean / (tf.sqrt(square) + self._epsilon))
        for variable, move in zip(parameters.variables, moves, strict=True):
            variable.assign_sub(move)

    def state(self) -> State:
        return {"steps": self._steps, "mean": self._mean.numpy(), "square": self._square.numpy()}

    def load_state(self, state: State) -> None:
        self._steps = state["steps"]
        self._mean.assign(state["mean"])
        self._square.assign(state["square"])
