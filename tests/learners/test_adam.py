import numpy as np
import pytest

from tests.parts import first_batch, small
from tests.toys import Matching
from tfrl.core.errors import RunError
from tfrl.optim.adam import Adam
from tfrl.optim.objective import Objective
from tfrl.optim.rmsprop import RMSprop
from tfrl.runtime.backend import keras, tf
from tfrl.world import SoloWorld

pytestmark = pytest.mark.xla

INPUTS = np.random.default_rng(0).normal(size=(6, 3)).astype(np.float32)


def least_squares(xla=False, kind=Adam, **options):
    slope, offset = keras.Variable(np.float32([1, -2, 0.5])), keras.Variable(np.float32(0.3))

    def terms(inputs):
        return {"loss": tf.square(tf.linalg.matvec(inputs, slope) + offset)}

    return kind(Objective("test", terms, [slope, offset], SoloWorld(), xla=xla), **options)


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


def test_rmsprop_equals_its_formula():
    rmsprop, design = least_squares(kind=RMSprop, square_decay=0.9, epsilon=1e-2), np.hstack([INPUTS, np.ones((6, 1))])
    weights, square = np.array([1, -2, 0.5, 0.3]), 0
    for _ in range(10):
        rmsprop.step(INPUTS, step_size=0.05)
        gradient = 2 * design.T @ design @ weights / 6
        square = 0.9 * square + 0.1 * gradient**2
        weights -= 0.05 * gradient / np.sqrt(square + 1e-2)
    np.testing.assert_allclose(rmsprop.objective.parameters.read(), weights, atol=1e-4)


@pytest.mark.parametrize(("options", "steps"), [({}, 6), ({"max_norm": 0.5}, 6), ({"limit": ("loss", 1.0)}, 2)])
def test_steps_fused_in_one_graph_equal_separate_ones(options, steps):
    easy, hard = np.split(np.argsort(np.abs(INPUTS @ [1, -2, 0.5] + 0.3)), [2])
    minibatches = [hard, easy, hard[1:], np.arange(6), easy[:1], hard]  # of unequal sizes
    fused, separate = (least_squares(xla, **options) for xla in (True, False))
    assert (fused.objective.can_fuse, separate.objective.can_fuse) == (True, False)
    for _ in range(2):
        first, second = (each.descend(lambda rows: (INPUTS[rows],), minibatches, 0.01) for each in (fused, separate))
        assert first == pytest.approx(second, rel=1e-4)
        assert first["gradient_steps"] == steps
    np.testing.assert_allclose(fused.objective.parameters.read(), separate.objective.parameters.read(), atol=1e-5)
    assert fused.state()["steps"] == separate.state()["steps"] == 2 * steps


@pytest.mark.parametrize("xla", [False, True])
def test_a_non_finite_loss_is_named_and_moves_nothing(xla):
    adam = least_squares(xla)
    before = adam.objective.parameters.read()
    with pytest.raises(RunError, match="non-finite loss in the test update"):
        adam.descend(lambda rows: (INPUTS[rows] * np.nan,), [np.arange(6)] * 2, step_size=0.05)
    np.testing.assert_array_equal(adam.objective.parameters.read(), before)


def test_weight_decay_shrinks_the_torsos_kernels_and_nothing_else():
    def weights_around_a_step(decay):
        model, batch = first_batch(small("PPO", Matching, weight_decay=decay, nepochs=1, nminibatches=1, lr=0.01))
        before = [each.numpy() for each in model.policy.variables]
        model.learner.update(batch, fraction_done=0.0)
        return model.policy, before, [each.numpy() for each in model.policy.variables]

    (policy, before, plain), decayed = weights_around_a_step(0), weights_around_a_step(5)[2]
    heads = [*policy.head.trainable_variables, *policy.critic.layers["value"].trainable_variables]
    for variable, old, without, found in zip(policy.variables, before, plain, decayed, strict=True):
        shrinks = old.ndim == 2 and not any(variable is each for each in heads)
        np.testing.assert_allclose(found, without - 0.05 * old * shrinks, atol=1e-5)
