"""Many variables as one vector, which is the form that an all-reduce or a line search wants."""

import math
from collections.abc import Sequence

import numpy as np

from tfrl.runtime.backend import keras, tf
from tfrl.runtime.graphs import Compiled


class FlatVariables:
    """Whatever changes them through this class leaves each within its Keras constraint, if it has one."""

    def __init__(self, variables: Sequence[keras.Variable]) -> None:
        self.variables: list[tf.Variable] = [variable.value for variable in variables]
        self._constraints = [variable.constraint for variable in variables]
        self._sizes = [math.prod(variable.shape) for variable in self.variables]
        self.size = sum(self._sizes)
        self._assign = Compiled(self._assign_parts)

    def split(self, vector: tf.Tensor) -> list[tf.Tensor]:
        parts = tf.split(vector, self._sizes)
        return [tf.reshape(part, variable.shape) for part, variable in zip(parts, self.variables, strict=True)]

    def places(self) -> list[np.ndarray]:
        """Where each variable's entries are in the vector, in that variable's shape."""
        parts = np.split(np.arange(self.size), np.cumsum(self._sizes[:-1], dtype=int))
        return [part.reshape(variable.shape) for part, variable in zip(parts, self.variables, strict=True)]

    def gradient_parts(self, tape: tf.GradientTape, target: tf.Tensor) -> list[tf.Tensor]:
        """The gradient of the sum of `target`, as a vector for each variable; zero where it does not depend on one."""
        parts = tape.gradient(target, self.variables, unconnected_gradients=tf.UnconnectedGradients.ZERO)
        return [tf.reshape(tf.convert_to_tensor(part), [-1]) for part in parts]

    def gradient(self, tape: tf.GradientTape, target: tf.Tensor) -> tf.Tensor:
        return tf.concat(self.gradient_parts(tape, target), axis=0)

    def read(self) -> np.ndarray:
        return np.concatenate([variable.numpy().ravel() for variable in self.variables])

    def write(self, vector: np.ndarray) -> None:
        self._assign(vector.astype(np.float32))

    def _assign_parts(self, vector: tf.Tensor) -> None:
        for variable, constraint, part in zip(self.variables, self._constraints, self.split(vector), strict=True):
            variable.assign(part if constraint is None else constraint(part))

    def subtract(self, steps: Sequence[tf.Tensor]) -> None:
        """Takes from each variable its own step, in a graph."""
        for variable, constraint, step in zip(self.variables, self._constraints, steps, strict=True):
            if constraint is None:
                variable.assign_sub(step)
            else:
                variable.assign(constraint(variable - step))
