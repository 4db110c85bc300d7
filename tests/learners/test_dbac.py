"""The Dynamic Bottleneck actor-critic against a naive reference, and what it does with each kind of run."""

import functools

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import tfrl
from tests.learners.recipes import GOOD_RETURN, RECIPES, score
from tests.parts import gaussian_kl, replay_of, small
from tests.toys import Counting, Matching, Reaching
from tfrl.nets.normalization import RootMeanSquareNorm
from tfrl.ops import histograms
from tfrl.optim.flat import FlatVariables
from tfrl.runtime.backend import tf

BOX = functools.partial(Matching, actions="box")
ROWS = 24


@given(st.floats(-histograms.LARGEST_VALUE, histograms.LARGEST_VALUE, width=32))
def test_a_values_histogram_has_that_value_as_its_mean(value):
    logits = tf.math.log(histograms.histogram(tf.constant([value])))
    assert float(histograms.mean(logits)[0]) == pytest.approx(value, rel=1e-3, abs=1e-4)


def test_the_best_guess_at_a_gamble_is_its_mean():
    """The mean of asinh would value this one at 0.8, below a certain 2."""
    mixture = np.array([0.9, 0.1], np.float32) @ histograms.histogram(tf.constant([0.0, 1000.0])).numpy()
    assert float(histograms.mean(tf.math.log(mixture))) == pytest.approx(100, rel=1e-3)
    assert float(histograms.mean(histograms.PRIOR_LOGITS)) == pytest.approx(0, abs=1e-5)


def test_the_norms_written_gradient_is_the_automatic_one():
    inputs, weights = map(tf.constant, np.random.default_rng(0).normal(size=(2, 5, 7)).astype("f4"))
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(inputs)
        own = weights * RootMeanSquareNorm()(inputs)
        plain = weights * inputs / tf.sqrt(tf.reduce_mean(inputs**2, axis=1, keepdims=True) + 1e-3)
    np.testing.assert_allclose(own, plain, atol=1e-6)
    np.testing.assert_allclose(tape.gradient(own, inputs), tape.gradient(plain, inputs), atol=1e-5)


def trained(env, **settings):
    """A learner whose targets lag by now, and a batch in which some episodes end early."""
    agent = small("DBAC", env, batch_size=8, lr=0.02, gamma=0.9, curiosity="db", **settings).learn(256)
    learner, random = agent._model.learner, np.random.default_rng(0)
    learner._fraction_done = 0.125
    batch = learner.minibatch(
        replay_of(agent).sample(ROWS, random).steps, np.linspace(0.2, 1, ROWS, dtype="f4"), random
    )
    assert 0 < batch.window.valid.mean() < 1
    return learner, tf.nest.map_structure(tf.constant, batch)


def naive_terms(learner, batch):
    """One sample and one step at a time, in NumPy but for the networks themselves."""
    policy, settings, window = learner.policy, learner.settings, batch.window
    is_continuous = hasattr(policy, "actor")

    def run(network, *rows):
        inputs = [np.float32(row)[None] for row in rows]
        return network(inputs if len(inputs) > 1 else inputs[0]).numpy()[0].astype(np.float64)

    def logits(critic, features, action):
        return run(critic, features, action) if is_continuous else run(critic, features).reshape(-1, 101)[action]

    centres = 0.2 * np.arange(-50, 51)

    def value(*arguments):
        return special.softmax(logits(*arguments)) @ np.sinh(centres) / np.exp(0.15**2 / 2)

    now, later = policy.encode(batch.inputs).numpy(), learner.momentum_encoder(policy.reader(batch.next_inputs)).numpy()
    kls, misses, ends = [[] for _ in now], np.zeros(ROWS), now.copy()
    for row, step in np.argwhere(window.valid):
        action = window.actions[row, step] if is_continuous else np.eye(3)[window.actions[row, step]]
        mean, spread = np.split(run(policy.posterior, ends[row], action), 2)
        std = np.log1p(np.exp(spread - 1)) + 1e-3
        reward, *ends[row] = run(policy.predictor, mean + std * batch.noise.latents[row, step].numpy())
        kls[row].append(gaussian_kl(mean, std, 0, 1))
        misses[row] += (reward - np.arcsinh(window.rewards[row, step])) ** 2

    def direction(features):
        return (features - later.mean(axis=0)) / np.linalg.norm(features - later.mean(axis=0))

    def state(features, reward, is_hidden=False):
        if not policy.settings.critic_reads_reward:
            return features
        return np.append(features, [0, 0] if is_hidden else [3 * np.arcsinh(reward()), 1])

    every_kl, rows = np.concatenate(kls), []
    for row in range(ROWS):
        if is_continuous:
            noise = np.clip(0.2 * batch.noise.actions[row], -0.3, 0.3)
            best = np.clip(np.tanh(run(policy.actor, later[row])) + noise, -1, 1)
        else:
            best = np.argmax([value(policy.critic, later[row], action) for action in range(3)])
        end = state(later[row], lambda row=row: window.rewards[row, len(kls[row]) - 1])
        bonus = sum((kl - every_kl.mean()) / np.sqrt(every_kl.var() + 1e-6) for kl in kls[row])
        target = settings.ext_coeff * batch.returns[row].numpy() + 0.75 * settings.int_coeff * bonus
        target += batch.discounts[row].numpy() * value(learner.target_critic, end, best)
        wanted = special.softmax(-0.5 * ((np.arcsinh(target) - centres) / 0.15) ** 2)
        start = state(now[row], lambda row=row: window.previous_rewards[row], is_hidden=row % 2)
        taken = policy.critic, start, batch.actions[row].numpy()
        similarities = [direction(ends[row]) @ direction(key) / 0.1 for key in later]
        rows.append(
            {
                "kl": sum(kls[row]) / 3,
                "l2": np.mean((ends[row] - later[row]) ** 2),
                "nce": -special.log_softmax(similarities)[row],
                "reward_loss": misses[row] / 3,
                "critic_loss": -wanted @ special.log_softmax(logits(*taken)),
                "td_error": abs(target - value(*taken)),
            }
        )
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


@pytest.mark.parametrize(
    ("env", "settings"),
    [(BOX, {}), (Matching, {}), pytest.param(BOX, {"critic_reads_reward": True}, marks=pytest.mark.slow)],
    ids=["continuous", "discrete", "critic_reads_reward"],
)
def test_the_loss_equals_a_naive_one(env, settings):
    weights = {"dbac_kl_weight": 0.03, "dbac_l2_weight": 0.5, "dbac_nce_weight": 0.2, "dbac_reward_weight": 2.0}
    learner, batch = trained(env, ext_coeff=0.7, int_coeff=0.4, **weights, **settings)
    found, expected = learner.loss(batch), naive_terms(learner, batch)
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=2e-3, atol=2e-3, err_msg=name)
    total = expected["critic_loss"] + np.dot(list(weights.values()), list(expected.values())[:4])
    if env is BOX:
        total += 0.003 * np.square(learner.policy.actor(learner.policy.encode(batch.inputs))).sum(axis=1)
    np.testing.assert_allclose(found["loss"], batch.weights * total, rtol=2e-3)


def test_each_network_follows_only_its_own_losses():
    """The actor climbs the critic and moves nothing else, and the bonus is a reward that nothing may bend."""
    learner, batch = trained(BOX)
    policy, settings = learner.policy, learner.settings
    with tf.GradientTape(persistent=True) as tape:
        terms = learner.loss(batch)
        bottleneck = settings.dbac_kl_weight * terms["kl"] + settings.dbac_l2_weight * terms["l2"]
        bottleneck += settings.dbac_nce_weight * terms["nce"] + settings.dbac_reward_weight * terms["reward_loss"]
        features = policy.encode(batch.inputs)
        outputs = policy.actor(features)
        actions = tf.tanh(outputs)
        values = histograms.mean(policy.critic([features, actions]))
        with tape.stop_recording():
            scale = np.sqrt(np.mean(np.square(tape.gradient(values, actions))))
        actor = 0.003 * tf.reduce_sum(outputs**2, axis=1) - values / scale
        own = {"encoder": bottleneck + terms["critic_loss"], "critic": terms["critic_loss"], "bottleneck": bottleneck}
        own = {role: batch.weights * loss for role, loss in (own | {"actor": actor}).items()}
    for role, loss in own.items():
        variables = FlatVariables(policy.networks[role].variables)
        expected = variables.gradient(tape, loss)
        assert np.abs(expected).max() > 1e-3
        np.testing.assert_allclose(variables.gradient(tape, terms["loss"]), expected, atol=1e-4, rtol=2e-3)
    assert tape.gradient(terms["critic_loss"], policy.posterior.trainable_variables[0].value) is None


@pytest.mark.parametrize("actions", ["box", "multi_discrete"])
def test_the_agents_bonus_is_the_kl_that_training_uses(actions):
    agent = small("DBAC", functools.partial(Matching, actions=actions), curiosity="db", lr=0.02).learn(128)
    policy, steps = agent._model.policy, replay_of(agent).sample(8, np.random.default_rng(0)).steps
    mean, std = policy.compress(policy.encode(policy.reader.arrays(steps.observations)), tf.constant(steps.actions))
    executed = 2 * steps.actions if actions == "box" else np.stack(np.divmod(steps.actions, 3), axis=1)
    found = agent.bonus(steps.observations, executed, steps.next_observations)
    np.testing.assert_allclose(found, gaussian_kl(mean.numpy(), std.numpy(), 0, 1), rtol=1e-4)


def test_the_replay_holds_the_tasks_own_rewards():
    agent = small("DBAC", Counting, curiosity="db", int_coeff=5, n_step=1).learn(128)
    assert set(replay_of(agent).drain(None).steps.returns) == {1.0}


class Counted(gymnasium.Env):
    """Every observation is alike. A step's reward is its number in the episode."""

    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.zeros(1, "f4"), {}

    def step(self, action):
        self.steps += 1
        return np.zeros(1, "f4"), float(self.steps), self.steps == 5, False, {}


@pytest.mark.slow
def test_a_critic_that_reads_rewards_tells_apart_states_that_look_alike():
    settings = {"critic_reads_reward": True, "curiosity": "none", "n_step": 2, "gamma": 1, "buffer_size": 101}
    agent = small("DBAC", Counted, batch_size=32, hidden_sizes=[32, 32], lr=0.01, replay_ratio=1, **settings)
    agent.learn(1024)
    policy, steps = agent._model.policy, replay_of(agent).drain(None).steps
    previous = steps.window.previous_rewards
    np.testing.assert_array_equal(previous, steps.window.rewards[:, 0] - 1)  # in rings that have wrapped
    features = policy.encode(policy.reader.arrays(steps.observations))
    values = histograms.mean(policy.critic([policy.critic_state(features, previous), tf.constant(steps.actions)]))
    np.testing.assert_allclose(values, 15 - previous * (previous + 1) / 2, rtol=0.1)
    assert agent.value(steps.observations[0]) == pytest.approx(10.5, abs=1.5)  # with no reward, about their mean


def test_hindsight_is_refused_with_a_critic_that_reads_rewards():
    with pytest.raises(tfrl.InputError, match="her cannot relabel the rewards that critic_reads_reward shows"):
        small("DBAC", Reaching, critic_reads_reward=True).learn(128)


def test_returns_that_the_critic_cannot_hold_stop_the_run():
    def rich():
        return gymnasium.wrappers.TransformReward(Matching(), lambda reward: 1e4 * reward)

    with pytest.raises(tfrl.RunError, match=r"beyond ±6,000.*scale the environment's rewards down"):
        small("DBAC", rich).learn(128)


def test_the_replay_keeps_frames_at_the_encoders_size():
    settings = {"img_source": "noise", "image_size": 32, "encoder_size": 16, "batch_size": 4}
    agent = small("DBAC", "dmc/cartpole-swingup", **settings).learn(128)
    reader, store, seen = agent._model.reader, replay_of(agent).store, agent._trainer._round._runner.observation
    assert store["observation"].shape[1:] == (16, 16, 3)
    np.testing.assert_array_equal(reader.arrays(reader.shrunk(seen)[0])[0], reader.arrays(seen)[0])


@pytest.mark.parametrize(
    "settings",
    [
        pytest.param({"env": functools.partial(Matching, "dict", "multi_binary")}, marks=pytest.mark.slow),
        pytest.param(
            {"env": functools.partial(Matching, "image", "box"), "aux_losses": ["consistency"]}, marks=pytest.mark.full
        ),
        pytest.param({"prioritized": True}, marks=pytest.mark.full),
        pytest.param({"env": Matching, "curiosity": "rnd"}, marks=pytest.mark.full),
    ],
    ids=["dict", "images", "priorities", "other_bonus"],
)
def test_it_learns_from_any_observations_and_with_other_parts(settings):
    recipe, images = RECIPES["dbac"], "env" in settings and settings["env"] is not Matching
    agent = recipe.agent(
        **settings, **({"conv_channels": [4, 8, 8], "warmup_steps": 64, "random_shift": 1} if images else {})
    )
    assert score(agent.learn(recipe.steps)) > GOOD_RETURN


@pytest.mark.slow
def test_a_frozen_encoder_stays_as_the_donor_left_it(tmp_path):
    donor = small("DBAC", BOX).learn(128)
    donor.save(tmp_path / "donor.npz")
    model = small("DBAC", Matching, init_from=tmp_path / "donor.npz", freeze_encoder=True).learn(128)._model
    for encoder in (model.policy.encoder, model.learner.momentum_encoder):
        for own, given_ in zip(encoder.get_weights(), donor._model.policy.encoder.get_weights(), strict=True):
            np.testing.assert_array_equal(own, given_)
