"""An agent's networks as Keras models, and what Keras lets a torso ask of its weights."""

import functools

import numpy as np
import pytest

import tfrl
from tests.learners.recipes import RECIPES
from tests.matrices import tiered
from tests.parts import first_batch, small
from tests.toys import Counting, Matching
from tfrl.runtime.backend import keras, tf

SEEN = np.float32([[100, 0.3], [101, -1], [100, 2]])
IMAGES = functools.partial(Matching, "image")


@pytest.mark.parametrize("name", tiered(list(RECIPES), ["dqn"], ["ppo_lstm", "sac"]))
def test_the_models_follow_the_agent_as_it_learns(name):
    agent = RECIPES[name].agent()
    encoder, policy, critic = models = agent.encoder, agent.policy, agent.critic
    before, keys = agent.value(SEEN), tf.nest.map_structure(np.shape, agent.get_parameters()["policy"])
    agent.learn(512)
    assert all(isinstance(model, keras.Model) for model in models)
    assert keys == tf.nest.map_structure(np.shape, agent.get_parameters()["policy"])
    assert not np.allclose(agent.value(SEEN), before)

    carry = agent.predict(SEEN[::-1])[1] if agent._model.policy.remembers else None
    inputs = SEEN if carry is None else [SEEN, carry]
    expected = agent.predict(SEEN, carry, deterministic=True)
    for found, wanted in zip(tf.nest.flatten(policy(inputs)), expected, strict=False):
        np.testing.assert_allclose(found, wanted, atol=1e-5)
    np.testing.assert_allclose(critic(inputs), agent.value(SEEN, carry), atol=1e-5)
    np.testing.assert_allclose(encoder(SEEN), agent.features(SEEN), atol=1e-5)
    assert (agent.value(SEEN).shape, agent.value(SEEN[0]).shape) == ((3,), ())
    assert agent.features(SEEN[0]).shape == encoder.output_shape[1:]

    with tf.GradientTape() as tape:
        values = critic(inputs)
    live = agent._model.policy.variables
    needed = {id(each) for each, slope in zip(live, tape.gradient(values, live), strict=True) if slope is not None}
    assert needed == set(map(id, critic.trainable_weights))


@pytest.mark.parametrize("kind", tiered(["PPO", "DDPG"], ["PPO"]))
def test_the_value_is_the_discounted_return(kind):
    settings = {"norm_rew": False, "nepochs": 10} if kind == "PPO" else {"n_step": 1, "tau": 0.1}
    agent = small(kind, lambda: Counting(3, terminates=True), gamma=0.5, lr=0.01, **settings).learn(2048)
    np.testing.assert_allclose(agent.value([[0], [1], [2]]), [1.75, 1.5, 1], atol=0.1)


@pytest.mark.parametrize("encoder", ["nature", "patches"])
def test_the_encoder_takes_raw_images_and_trains_within_another_model(encoder):
    agent = small("PPO", functools.partial(Matching, "dict"), encoder=encoder).learn(128)
    random = np.random.default_rng(0)
    seen = {"picture": random.integers(256, size=(4, 12, 12, 1), dtype=np.uint8), "clock": np.ones((4, 1), "f4")}
    before = agent.features(seen)
    np.testing.assert_allclose(agent.encoder.predict(seen, verbose=0), before, atol=1e-4)
    probe = keras.Model(agent.encoder.input, keras.layers.Dense(1)(agent.encoder.output))
    probe.compile("adam", "mse", jit_compile=False)
    probe.train_on_batch(seen, np.ones((4, 1)))
    assert not np.allclose(agent.features(seen), before)


def with_torso(kind, env=Matching, **rules):
    return small(kind, env, policy_kwargs={"torso": lambda: keras.layers.Dense(4, **rules)})


def test_a_torsos_penalty_is_added_once_to_the_mean_loss():
    gradients = []
    for regularizer in (None, keras.regularizers.L2(0.25)):
        model, batch = first_batch(with_torso("TRPO", kernel_regularizer=regularizer))
        objective, kernel = model.learner._critic.objective, model.policy.critic.variables[0].numpy()
        gradients.append(objective.gradient(model.policy.read(batch.segment)(np.arange(32)), batch.returns[:32]))
    (plain, plain_terms), (penalised, terms) = gradients
    np.testing.assert_allclose(penalised - plain, np.pad(0.5 * kernel.ravel(), (0, plain.size - 8)), atol=1e-5)
    assert terms["loss"] - plain_terms["loss"] == pytest.approx(0.25 * np.square(kernel).sum(), rel=1e-3)


@pytest.mark.parametrize("kind", tiered(["PPO", "DQN", "TRPO", "ACKTR"], ["PPO"], ["ACKTR"]))
def test_each_step_keeps_to_a_torsos_constraint(kind):
    agent = with_torso(kind, kernel_constraint=keras.constraints.UnitNorm())
    before, after = agent.encoder.get_weights()[0], agent.learn(256).encoder.get_weights()[0]
    np.testing.assert_allclose(np.linalg.norm(after, axis=0), 1, atol=1e-5)
    assert not np.allclose(after, before / np.linalg.norm(before, axis=0), atol=1e-4)


def test_a_loss_on_a_torsos_output_is_not_dropped_in_silence(caplog):
    with_torso("PPO", kernel_regularizer="l2")
    assert not caplog.text
    with_torso("PPO", activity_regularizer="l2")
    assert "activity_regularizer and add_loss are ignored" in caplog.text


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [({"norm_obs": True, "warmup_steps": 0}, "with warmup_steps 0 set norm_obs"), ({"whiten": True}, "needs norm_obs")],
)
def test_standardising_that_would_do_nothing_is_refused(settings, complaint):
    with pytest.raises(tfrl.InputError, match=complaint):
        small("DQN", IMAGES, **settings)


@pytest.mark.parametrize("norm_obs", [True, False])
def test_by_default_images_are_measured_if_they_are_to_be_standardised(norm_obs, monkeypatch):
    agent, steps, step = tfrl.DQN(env=IMAGES, norm_obs=norm_obs, buffer_size=100), [], Matching.step
    monkeypatch.setattr(Matching, "step", lambda *arguments: steps.append(1) or step(*arguments))
    agent._trainer._round.start()
    assert len(steps) == 2000 * norm_obs
    assert agent._model.reader.is_measured
