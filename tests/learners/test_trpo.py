import dataclasses

import numpy as np
import pytest

from tests.parts import first_batch, small
from tests.toys import Matching
from tfrl.optim.flat import FlatVariables
from tfrl.runtime.backend import tf


@pytest.fixture(scope="module", params=["discrete", "box"])
def parts(request):
    agent = small("TRPO", lambda: Matching(actions=request.param), hidden_sizes=[3], cg_damping=0.05)
    model, batch = first_batch(agent)
    weights = FlatVariables(model.policy.actor.variables)
    weights.write(np.random.default_rng(0).normal(0, 0.5, weights.size))
    return model, batch, weights


def mean_kl(model, observations, old):
    return float(tf.reduce_mean(model.policy.head.kl(old, model.policy.parameters(observations))))


def test_the_fisher_product_equals_an_explicit_hessians(parts):
    model, batch, weights = parts
    segment, policy = batch.segment, model.policy
    by_env = segment.observations[: segment.size].reshape(segment.steps, -1, 2).swapaxes(0, 1).reshape(-1, 2)
    observations = model.reader.arrays(by_env[::5])
    old, start, nudge = policy.parameters(observations), weights.read(), 1e-2

    def gradient_at(point):
        weights.write(point)
        with tf.GradientTape() as tape:
            kl = tf.reduce_mean(policy.head.kl(old, policy.parameters(observations)))
        return weights.gradient(tape, kl).numpy()

    hessian = np.array(
        [(gradient_at(start + step) - gradient_at(start - step)) / (2 * nudge) for step in nudge * np.eye(len(start))]
    )
    weights.write(start)
    product = model.learner.fisher_product(segment)
    found = np.array([product(unit) for unit in np.eye(len(start))])
    assert np.abs(hessian).max() > 0.1
    np.testing.assert_allclose(found, hessian + 0.05 * np.eye(len(start)), atol=3e-3)


def test_accepted_steps_respect_the_limit_even_after_the_value_update(parts):
    model, batch, _ = parts
    observations = model.reader.arrays(batch.segment.observations[: batch.segment.size])
    critic = FlatVariables(model.policy.critic.variables)
    for _ in range(5):
        old, old_critic = model.policy.parameters(observations), critic.read()
        metrics = model.learner.update(batch, 0.0)
        assert metrics["step_fraction"] > 0
        assert metrics["improvement"] > 0
        assert 0 < mean_kl(model, observations, old) <= 1.5 * 0.01
        assert mean_kl(model, observations, old) == pytest.approx(metrics["kl"], abs=1e-6)
        assert not np.array_equal(critic.read(), old_critic)


@pytest.mark.parametrize("scale", [-1.0, 1e6, np.nan], ids=["worse", "too far", "non-finite"])
def test_rejected_steps_restore_the_weights_exactly(parts, monkeypatch, scale):
    from tfrl.learners import trpo

    model, batch, weights = parts
    original = trpo.natural_step
    monkeypatch.setattr(trpo, "natural_step", lambda *arguments: scale * original(*arguments))
    before = weights.read()
    assert model.learner.update(batch, 0.0)["step_fraction"] == 0
    assert weights.read().tobytes() == before.tobytes()


def test_a_zero_gradient_skips_the_step(parts):
    model, batch, weights = parts
    before = weights.read()
    metrics = model.learner.update(dataclasses.replace(batch, advantages=0 * batch.advantages), 0.0)
    assert (metrics["step_fraction"], metrics["gradient_norm"]) == (0, 0)
    assert weights.read().tobytes() == before.tobytes()


@pytest.mark.parametrize("aux_losses", [[], ["inverse"]])
def test_a_critic_that_trains_the_shared_torso_stays_within_the_trust_region(aux_losses):
    settings = {"shared_torso": True, "hidden_sizes": [8, 8], "vf_stepsize": 0.05, "aux_losses": aux_losses}
    model, batch = first_batch(small("TRPO", lambda: Matching(actions="box"), **settings))
    observations, errors = model.reader.arrays(batch.segment.observations[: batch.segment.size]), []
    for _ in range(5):
        old, first_layer = model.policy.parameters(observations), model.policy.encoder.get_weights()[0]
        metrics = model.learner.update(batch, 0.0)
        errors.append(metrics["value_loss"])
        assert 0 < mean_kl(model, observations, old) <= 1.5 * 0.01
        assert mean_kl(model, observations, old) == pytest.approx(metrics["kl"], abs=1e-6)
        assert not np.array_equal(model.policy.encoder.get_weights()[0], first_layer)
    assert errors[-1] < errors[0]
