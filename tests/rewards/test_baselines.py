"""ICM, RND and Disagreement against their formulas."""

import dataclasses

import numpy as np
import pytest
from gymnasium import spaces
from scipy import linalg, special, stats

from tests.parts import first_batch, small, transitions
from tests.toys import ACTION_SPACES, Matching
from tfrl.core.data import flat
from tfrl.optim.flat import FlatVariables
from tfrl.runtime.backend import tf
from tfrl.training.rounds.on_policy import estimate_advantages


def collected(curiosity, actions="box", **settings):
    agent = small("PPO", lambda: Matching("image", actions), curiosity=curiosity, curiosity_minibatches=1, **settings)
    model, batch = first_batch(agent)
    return agent, model, batch.segment


def as_inputs(actions, executed):
    return np.array([spaces.flatten(ACTION_SPACES[actions], each) for each in executed], np.float32)


def negative_log_likelihood(actions, guesses, executed):
    rows = np.arange(len(guesses))
    if actions == "box":
        return -(stats.norm(guesses).logpdf(executed) - stats.norm.logpdf(0)).sum(1)
    if actions == "multi_binary":
        return -stats.bernoulli(special.expit(guesses)).logpmf(executed).sum(1)
    if actions == "discrete":
        return -special.log_softmax(guesses, axis=1)[rows, executed - 2]
    first, second = (special.log_softmax(part, axis=1) for part in (guesses[:, :2], guesses[:, 2:]))
    return -first[rows, executed[:, 0]] - second[rows, executed[:, 1]]


@pytest.mark.parametrize("actions", ACTION_SPACES)
def test_icm(actions):
    agent, model, segment = collected("icm", actions, icm_forward_weight=0.3)
    icm, (before, executed, after) = model.bonus, transitions(segment)
    features, next_features = (icm.encoder(model.reader([each])).numpy() for each in (before, after))
    predicted = icm.forward([features, as_inputs(actions, executed)]).numpy()
    forward = 0.5 * ((predicted - next_features) ** 2).mean(1)
    inverse = negative_log_likelihood(actions, icm.inverse(np.hstack([features, next_features])).numpy(), executed)

    np.testing.assert_allclose(agent.bonus(before, executed, after), forward, rtol=1e-4)
    metrics = icm.update(segment)
    expected = {"forward_loss": forward, "inverse_loss": inverse, "loss": 0.3 * forward + 0.7 * inverse}
    assert {name: metrics[name] for name in expected} == pytest.approx(
        {name: values.mean() for name, values in expected.items()}, rel=1e-4
    )


def test_only_inverse_dynamics_shapes_icms_features():
    _, model, segment = collected("icm", icm_forward_weight=1)
    parts = [FlatVariables(each.variables) for each in (model.bonus.encoder, model.bonus.forward)]
    before = [each.read() for each in parts]
    model.bonus.update(segment)
    assert [np.array_equal(each.read(), old) for each, old in zip(parts, before, strict=True)] == [True, False]


@pytest.mark.parametrize("whiten", [False, True])
def test_rnd_sees_the_newest_frame_standardised_and_clipped(whiten):
    agent = small(
        "PPO",
        "dmc/cartpole-swingup",
        curiosity="rnd",
        image_size=36,
        whiten=whiten,
        curiosity_minibatches=1,
        encoder="nature",
    )
    model, batch = first_batch(agent)
    rnd, (before, executed, after) = model.bonus, transitions(batch.segment)
    model.reader.load_state(
        small("PPO", "dmc/cartpole-swingup", image_size=36, whiten=whiten, encoder="nature")._model.reader.state()
    )
    calm = (after // 8 + 100).astype(np.uint8)  # so that real pixels lie many sds out
    model.reader.measure([calm], model.world, images=True)

    centred, calm_centred = (each[..., -3:] - calm[..., -3:].mean(0) for each in (after, calm))
    if whiten:
        covariance = np.cov(calm_centred.reshape(-1, 3).T, bias=True) + max(calm.var(0).mean() / 100, 1) * np.eye(3)
        scaled = centred @ linalg.fractional_matrix_power(covariance, -0.5)
    else:
        scaled = centred / calm.std(0).mean()
    assert np.abs(scaled).max() > 5
    frames = [tf.constant(np.clip(scaled, -5, 5), tf.float32)]
    errors = ((rnd.head(rnd.encoder(frames)) - rnd.target(frames)).numpy() ** 2).mean(1)

    np.testing.assert_allclose(agent.bonus(before, executed, after), errors, rtol=2e-3)
    after[..., :-3] = 0
    np.testing.assert_allclose(agent.bonus(before[::-1], -executed, after), errors, rtol=2e-3)
    target = FlatVariables(rnd.target.variables).read()
    assert rnd.update(batch.segment)["loss"] == pytest.approx(errors.mean(), rel=2e-3)
    np.testing.assert_array_equal(FlatVariables(rnd.target.variables).read(), target)


def test_rnds_returns_have_their_own_head_and_discount_and_run_across_episodes():
    options = {"gamma": 0.5, "int_gamma": 0.9, "ext_coeff": 2, "int_coeff": 3, "norm_rew": False}
    agent, model, segment = collected("rnd", **options)
    advantages, returns = estimate_advantages(segment, model.mixer.mix(segment, model.world), lam=1.0)
    bonus, values = agent.bonus(*transitions(segment)).reshape(16, 8), segment.values[: 17 * 8].reshape(17, 8, 2)

    assert segment.ended[9].all()
    task = sum(0.5**t * 2 * segment.rewards[t] for t in range(10)) + 0.5**10 * segment.values[segment.next_rows[9], 0]
    curious = sum(0.9**t * 3 * bonus[t] for t in range(16)) + 0.9**16 * values[16, :, 1]
    np.testing.assert_allclose(returns[:8], np.stack([task, curious], axis=1), rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(advantages[:8], task + curious - values[0].sum(1), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("actions", ["box", "discrete"])
def test_disagreement(actions):
    agent, model, segment = collected("disagreement", actions)
    ensemble, (before, executed, after) = model.bonus, transitions(segment)
    features, next_features = (ensemble.encoder(model.reader([each])).numpy() for each in (before, after))
    predictions = np.array([each([features, as_inputs(actions, executed)]) for each in ensemble.models])
    masks = flat(segment.key.per_env("bootstrap", lambda random: random.random((16, 5)) < 0.8)).T

    np.testing.assert_allclose(agent.bonus(before, executed, after), predictions.var(0).mean(1), rtol=1e-4)
    loss = (masks * ((predictions - next_features) ** 2).mean(2)).mean()
    assert ensemble.update(segment)["loss"] == pytest.approx(loss, rel=1e-4)
    np.testing.assert_array_equal(ensemble.encoder(model.reader([before])), features)


@pytest.mark.parametrize("curiosity", ["icm", "rnd", "disagreement", "cdb"])
def test_what_a_bonus_has_trained_on_becomes_less_interesting_than_the_rest(curiosity):
    agent = small("PPO", "Pendulum-v1", curiosity=curiosity, curiosity_lr=3e-3)
    model, batch = first_batch(agent)
    for iteration in range(60):
        key = dataclasses.replace(batch.segment.key, iteration=iteration)
        model.bonus.update(dataclasses.replace(batch.segment, key=key))
    before, executed, after = transitions(batch.segment)
    faster = np.array([0, 0, 20], np.float32)
    assert (
        agent.bonus(before + faster, executed, after + faster).mean() > 3 * agent.bonus(before, executed, after).mean()
    )
