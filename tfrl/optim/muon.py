"""Muon (Jordan et al. 2024), which trains a small convolutional network in fewer steps than Adam."""

import math

from tfrl.optim.adam import BETA_1, Adam
from tfrl.runtime.backend import tf

STEP_SCALE = 0.5  # the root mean square of a kernel's direction, so that Adam's step sizes serve
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


class Muon(Adam):
    """A kernel follows its orthogonalised Nesterov momentum, and any other variable follows Adam.

    The rule needs whole kernels, so it cannot be shared out: use `step`, and not `descend`. Its matrix products round
    differently on other processors, so afterwards all ranks must take one rank's weights.
    """

    may_round_differently = True

    def rule(self, gradient: tf.Tensor, *slots: tf.Tensor) -> tuple[tf.Tensor, ...]:
        direction, mean, square = super().rule(gradient, *slots)
        split = self.objective.parameters.split
        parts = []
        for part, momentum in zip(split(direction), split(BETA_1 * mean + (1 - BETA_1) * gradient), strict=True):
            matrix, is_kernel = tf.reshape(momentum, [-1, part.shape[-1]]), len(part.shape) > 1
            parts.append(STEP_SCALE * math.sqrt(max(matrix.shape)) * orthogonalized(matrix) if is_kernel else part)
        return tf.concat([tf.reshape(part, [-1]) for part in parts], axis=0), mean, square


def orthogonalized(matrix: tf.Tensor) -> tf.Tensor:
    """The matrix with all but its tiniest singular values near 1, by five steps of a Newton–Schulz iteration."""
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix /= tf.norm(matrix) + 1e-12
    for _ in range(5):
        gram = tf.matmul(matrix, matrix, transpose_a=True)
        matrix = linear * matrix + matrix @ (cubic * gram + quintic * gram @ gram)
    return matrix
