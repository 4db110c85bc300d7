"""K-FAC against factors that are built sample by sample, and a solve with their explicit Kronecker product."""

import numpy as np
import pytest

from tests.parts import first_batch, small
from tfrl.core.errors import RunError
from tfrl.learners.acktr import adapted
from tfrl.optim.curvature import SIGNS, Curvature
from tfrl.optim.flat import FlatVariables
from tfrl.runtime.backend import keras, tf
from tfrl.world import SoloWorld

RANDOM = np.random.default_rng(0)
IMAGES, TARGETS = (RANDOM.normal(size=shape).astype(np.float32) for shape in [(16, 5, 5, 2), (16, 2)])
ORTHOGONAL_SIGNS = np.float32([[(-1) ** (row & column).bit_count() for column in range(SIGNS)] for row in range(16)])


def network():
    conv, dense = keras.layers.Conv2D(3, 3, strides=2, activation="tanh"), keras.layers.Dense(2)
    conv.build(IMAGES.shape), dense.build((None, 12))
    offset = keras.Variable(np.zeros(2, np.float32))
    weights = FlatVariables([*conv.weights, *dense.weights, offset])
    weights.write(np.random.default_rng(1).normal(0, 0.3, weights.size))

    def log_likelihood(images, targets):
        return -tf.reduce_sum(tf.square(dense(tf.reshape(conv(images), [-1, 12])) + offset - targets), axis=1) / 2

    return weights, Curvature(weights, [conv, dense], log_likelihood, SoloWorld())


def naive_blocks(weights):
    """Backpropagation by hand."""
    kernel, bias, matrix, last_bias, offset = (variable.numpy().astype(float) for variable in weights.variables)
    patches, patch_slopes, features, errors = [], [], [], []
    for image, target in zip(IMAGES, TARGETS, strict=True):
        seen = np.array([image[row : row + 3, column : column + 3].ravel() for row in (0, 2) for column in (0, 2)])
        hidden = np.tanh(seen @ kernel.reshape(18, 3) + bias)
        errors.append(target - hidden.ravel() @ matrix - last_bias - offset)
        features.append([*hidden.ravel(), 1])
        patches += [[*patch, 1] for patch in seen]
        patch_slopes += list((matrix @ errors[-1]).reshape(4, 3) * (1 - hidden**2))

    def moment(rows):
        return np.mean([np.outer(row, row) for row in rows], axis=0)

    conv_block, dense_block = (
        np.kron(moment(patches), 4 * moment(patch_slopes)),
        np.kron(moment(features), moment(errors)),
    )
    return conv_block, dense_block, np.diag(np.mean(np.square(errors), axis=0))


@pytest.mark.parametrize("damping", [0.01, 1.0])
def test_the_solve_equals_an_explicit_kronecker_one(damping):
    weights, curvature = network()
    curvature.measure((IMAGES, TARGETS), ORTHOGONAL_SIGNS, decay=0.9)
    curvature.decompose()
    gradient = np.random.default_rng(2).normal(size=weights.size).astype(np.float32)
    blocks = naive_blocks(weights)
    parts = np.split(gradient, np.cumsum([len(block) for block in blocks[:-1]]))
    expected = [
        np.linalg.solve(each + damping * np.eye(len(each)), part) for each, part in zip(blocks, parts, strict=True)
    ]
    np.testing.assert_allclose(curvature.solve(gradient, damping), np.concatenate(expected), rtol=5e-3, atol=2e-3)


def test_factors_are_running_means_and_never_take_in_a_non_finite_value():
    _, curvature = network()
    curvature.measure((IMAGES, TARGETS), ORTHOGONAL_SIGNS, decay=0.25)
    first = curvature.factors[0].copy()
    curvature.measure((3 * IMAGES, TARGETS), ORTHOGONAL_SIGNS, decay=0.25)
    np.testing.assert_allclose(
        curvature.factors[0][:-1, :-1], (0.25 + 0.75 * 9) * first[:-1, :-1], rtol=1e-4, atol=1e-5
    )
    with pytest.raises(RunError, match="non-finite K-FAC factors"):
        curvature.measure((np.nan * IMAGES, TARGETS), ORTHOGONAL_SIGNS, decay=0.25)
    assert all(np.isfinite(factor).all() for factor in curvature.factors)


@pytest.mark.parametrize(("kl", "expected"), [(0.0041, 0.02), (0.004, 0.03), (0.001, 0.03), (0.0009, 0.045)])
def test_the_step_size_follows_the_kl(kl, expected):
    assert adapted(0.03, kl, target=0.002) == pytest.approx(expected)


def test_the_kl_that_is_reported_is_that_of_the_step_taken():
    agent = small("ACKTR", "CartPole-v1", vf_iters=2, kfac_stepsize=0.5)
    model, batch = first_batch(agent)
    observations = batch.segment.observations[: batch.segment.size]
    before = agent.action_probability(observations)
    metrics = model.learner.update(batch, 0.0)
    kl = np.sum(before * np.log(before / agent.action_probability(observations)), axis=1).mean()
    assert metrics["kl"] == pytest.approx(kl, rel=0.02)
    assert kl > 1e-5
