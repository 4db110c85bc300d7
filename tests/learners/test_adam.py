import numpy as np
import pytest

from tfrl.backend import keras, tf
from tfrl.errors import RunError
from tfrl.optim.adam import Adam
from tfrl.optim.objective import Objective
from tfrl.world import SoloWorld

INPUTS = np.random.default_rng(0).normal(size=(6, 3)).astype(np.float32)


def least_squares(**options):
    slope, offset = keras.Variable(np.float32([1, -2, 0.5])), keras.Variable(np.float32(0.3))

    def terms(inputs):
        return {"loss": tf.square(tf.linalg.matvec(inputs, slope) + offset)}

    return Adam(Objective("test", terms, [slope, offset], SoloWorld()), **options)


@pytest.mark.parametrize("max_norm", [None, 0.5])
def test_adam_equals_the_papers_algorithm(max_norm):
    adam = least_squares(max_norm=max_norm)
    design = np.hstack([INPUTS, np.ones((6, 1))])
    weights, mean, square = np.array([1, -2, 0.5, 0.3]), 0, 0
    for t in range(1, 21):
        metrics = adam.step(INPUTS, step_size=0.05)
        gradient = 2 * design.T @ design @ weights / 6
        assert metrics["loss"] == pytest.approx(np.mean((design @ weights) ** 2), rel=1e-4)
        assert metrics["gradient_norm"] == pytest.approx(np.linalg.norm(gradient), rel=1e-4)
        gradient *= min(1, (max_norm or np.inf) / np.linalg.norm(gradient))
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        weights -= 0.05 * mean / (1 - 0.9**t) / (np.sqrt(square / (1 - 0.999**t)) + 1e-8)
    np.testing.assert_allclose(adam.objective.parameters.read(), weights, atol=1e-4)


def test_a_non_finite_loss_is_named_and_moves_nothing():
    adam = least_squares()
    before = adam.objective.parameters.read()
    with pytest.raises(RunError, match="non-finite loss in the test update"):
        adam.step(INPUTS * np.nan, step_size=0.05)
    np.testing.assert_array_equal(adam.objective.parameters.read(), before)
