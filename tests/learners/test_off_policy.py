"""The off-policy losses against NumPy, and what the learners record, explore and solve."""

import functools

import numpy as np
import pytest
from scipy import special, stats

import tfrl
from tests import jobs
from tests.parts import replay_of, small
from tests.toys import Counting, Flipping, Matching, Reaching, Recalling
from tfrl.optim.flat import FlatVariables
from tfrl.policies.minibatch import Replayed
from tfrl.rollouts.exploration import scheduled_randomness
from tfrl.rundir.checkpoints import Checkpoints
from tfrl.rundir.summary import read_summary
from tfrl.runtime.backend import eagerly, tf

BOX = functools.partial(Matching, actions="box")


def transition_inputs(reader, steps):
    now, later = reader.arrays(steps.observations), reader.arrays(steps.next_observations)
    return now, steps.actions, steps.returns, steps.discounts, later


def trained(kind, env, **settings):
    """The learner, whose target networks lag by now, its policy, and a sample with uneven weights."""
    agent = small(kind, env, batch_size=8, lr=0.02, **settings).learn(128)
    sample = replay_of(agent).sample(8, np.random.default_rng(0))
    return agent._model.learner, agent._model.policy, sample.steps, np.linspace(0.2, 1, 8, dtype=np.float32)


@pytest.mark.parametrize("double_q", [True, False])
def test_the_q_loss_equals_a_naive_one(double_q):
    learner, policy, steps, weights = trained("DQN", "CartPole-v1", double_q=double_q, huber=True)
    inputs, rows = transition_inputs(policy.reader, steps), np.arange(8)
    now, later, lagging = (
        each.numpy() for each in (policy.q(inputs[0]), policy.q(inputs[4]), learner._target(inputs[4]))
    )
    best = lagging[rows, later.argmax(1)] if double_q else lagging.max(1)
    errors = steps.returns + steps.discounts * best - now[rows, steps.actions]
    metrics, priorities = learner.update(steps, weights, None, 0.0)
    np.testing.assert_allclose(priorities, np.abs(errors), atol=1e-5)
    assert metrics["loss"] == pytest.approx(np.mean(weights * special.huber(1, errors)), rel=1e-4)


def test_r2d2s_loss_equals_one_taken_step_by_step():
    settings = {"lstm_size": 4, "burn_in": 3, "sequence_length": 4, "n_step": 2}
    learner, policy, steps, weights = trained("R2D2", Matching, **settings)

    def values(network):
        carry, by_step = steps.first_carry, []
        for seen, taken, starts in zip(steps.observations.swapaxes(0, 1), steps.actions.T, steps.starts.T, strict=True):
            found, state = network.step([seen], tf.where(starts[:, None], 0.0, carry))
            carry = network.carry_after(state, taken)
            by_step.append(found)
        return np.stack(by_step, axis=1)[:, 3:]

    now, lagging, errors = values(policy.q), values(learner._target), np.zeros((8, 4))
    for row, t in np.argwhere(steps.reaches):
        end = t + steps.reaches[row, t]
        best = lagging[row, end, now[row, end].argmax()]
        errors[row, t] = abs(
            steps.returns[row, t] + steps.discounts[row, t] * best - now[row, t, steps.actions[row, 3 + t]]
        )
    assert not steps.reaches.all()
    metrics, priorities = learner.update(steps, weights, None, 0.0)
    expected = 0.9 * errors.max(1) + 0.1 * errors.sum(1) / np.count_nonzero(steps.reaches, axis=1)
    np.testing.assert_allclose(priorities, expected, atol=1e-5)
    assert metrics["loss"] == pytest.approx(np.mean(weights[:, None] * errors**2 / 2), rel=1e-4)


@pytest.mark.slow
def test_large_values_do_not_saturate_r2d2s_lstm():
    """With the values read straight from the LSTM, this run's outputs all stick at ±1, and its return at 12."""
    agent, rows = tfrl.R2D2(config="r2d2-cartpole", lr_schedule="constant"), []
    agent.learn(16_384, callback=rows.append)
    carry = None
    for _ in range(10):
        _, carry = agent.predict(np.zeros(2), carry)
    assert np.abs(carry).ravel()[:32].mean() < 0.9
    assert rows[-1]["episode_return"] > 50


def test_sacs_gradient_equals_those_of_its_three_separate_losses():
    learner, policy, steps, weights = trained("SAC", BOX)
    inputs = transition_inputs(policy.reader, steps)
    normal = np.random.default_rng(0).standard_normal((8, 2, 2), np.float32)
    now, later, log_temperature = policy.encode(inputs[0]), policy.encode(inputs[4]), learner._log_temperature
    with tf.GradientTape(persistent=True) as tape:
        actions, log_probs = policy.sample(policy.actor(later), normal[:, 1])
        soft = np.min(learner._target_critics([later, actions]), axis=1) - np.exp(log_temperature) * log_probs.numpy()
        errors = (steps.returns + steps.discounts * soft)[:, None] - policy.critics([now, tf.constant(steps.actions)])
        actions, log_probs = policy.sample(policy.actor(now), normal[:, 0])
        actor_loss = np.exp(log_temperature) * log_probs - tf.reduce_min(policy.critics([now, actions]), axis=1)
        parts = [
            (weights * actor_loss, policy.actor.trainable_variables),
            (weights * tf.reduce_mean(errors**2, axis=1), policy.critics.trainable_variables),
            (weights * (2 - log_probs) * log_temperature.value, [log_temperature]),
        ]
    expected = np.concatenate([FlatVariables(variables).gradient(tape, loss) for loss, variables in parts]) / 8
    found = learner.optimizer.objective.gradient(Replayed(*inputs, weights, normal))[0]
    np.testing.assert_allclose(found, expected, atol=1e-5, rtol=1e-3)

    outputs = np.float32([[0.3, -1, -0.5, 0.2]])
    actions, log_probs = (each.numpy() for each in policy.sample(outputs, normal[:1, 0]))
    densities = stats.norm.pdf(np.arctanh(actions), outputs[:, :2], np.exp(outputs[:, 2:])) / (1 - actions**2)
    np.testing.assert_allclose(log_probs, np.log(densities).sum(axis=1), rtol=1e-4)


def test_ddpgs_gradient_equals_those_of_its_two_separate_losses():
    """On images, so that there is an encoder, which only the critic may train."""
    learner, policy, steps, weights = trained(
        "DDPG", lambda: Matching("image", "box"), action_penalty=0.3, random_shift=0
    )
    inputs = transition_inputs(policy.reader, steps)
    later = policy.encode(inputs[4])
    lagging = learner._target_critic([later, tf.tanh(learner._target_actor(later))]).numpy()[:, 0]
    assert not np.allclose(lagging, policy.critics([later, tf.tanh(policy.actor(later))])[:, 0], atol=1e-3)
    with tf.GradientTape(persistent=True) as tape:
        now = policy.encode(inputs[0])
        errors = steps.returns + steps.discounts * lagging - policy.critics([now, tf.constant(steps.actions)])[:, 0]
        actions = tf.tanh(policy.actor(now))
        actor_loss = 0.3 * tf.reduce_mean(actions**2, axis=1) - policy.critics([now, actions])[:, 0]
        losses = {"encoder": weights * errors**2, "actor": weights * actor_loss, "critic": weights * errors**2}
    expected = [FlatVariables(policy.networks[role].variables).gradient(tape, loss) for role, loss in losses.items()]
    assert all(np.abs(part).max() > 1e-3 for part in expected)
    found = learner.optimizer.objective.gradient(Replayed(*inputs, weights))[0]
    np.testing.assert_allclose(found, np.concatenate(expected) / 8, atol=1e-5, rtol=1e-3)
    np.testing.assert_allclose(learner.update(steps, weights, None, 0.0)[1], np.abs(errors), atol=1e-5)


@pytest.mark.parametrize("eager", [False, True], ids=["fused", "apart"])
def test_the_target_moves_by_tau_once_in_each_period(eager):
    learner, policy, steps, weights = trained("DQN", Matching, target_period=3, tau=0.25, eager=eager)
    online, target = FlatVariables(policy.variables), FlatVariables(learner._target.variables)
    for _ in range(4):
        before = target.read()
        with eagerly(eager):
            learner.update(steps, weights, None, 0.0)
        expected = before if learner.steps % 3 else 0.75 * before + 0.25 * online.read()
        np.testing.assert_allclose(target.read(), expected, atol=1e-6)


@pytest.mark.parametrize(("terminates", "discounts"), [(False, [0.25, 0.25, 0.5]), (True, [0.25, 0, 0])])
def test_a_time_limit_bootstraps_from_the_true_last_observation(terminates, discounts):
    agent = small("DDPG", lambda: Counting(3, terminates), gamma=0.5, n_step=2, learning_starts=1000).learn(128)
    steps = replay_of(agent).drain(None).steps
    columns = steps.observations[:, 0], steps.next_observations[:, 0], steps.returns, steps.discounts
    assert sorted(set(zip(*columns, strict=True))) == list(
        zip([0, 1, 2], [2, 3, 3], [1.5, 1.5, 1], discounts, strict=True)
    )


@pytest.mark.parametrize("kind", ["DQN", "ApeX"])
def test_gradient_steps_follow_the_replay_ratio(kind):
    assert small(kind, Matching, replay_ratio=0.1).learn(384)._model.learner.steps == (384 - 64) // 10


def test_actions_are_random_at_the_stated_rates():
    model = small("DQN", Matching, epsilon_start=0.9, epsilon_end=0.3, epsilon_fraction=0.5)._model
    chances = scheduled_randomness(model.config, model.policy, np.array([0, 0.25, 0.8]), 1)
    np.testing.assert_allclose(chances, [[0.9], [0.6], [0.3]])
    model = small("ApeX", Matching)._model
    np.testing.assert_allclose(
        scheduled_randomness(model.config, model.policy, np.zeros(1), 3), [0.4 ** np.array([1, 4.5, 8])]
    )
    assert scheduled_randomness(model.config, model.policy, np.zeros(1), 1) == 0.4

    seen = np.tile(np.float32([100, 0]), (20_000, 1))
    for settings in ({"epsilon_end": 0.3}, {"exploration": "boltzmann", "temperature": 5.0}):
        agent = small("DQN", Matching, norm_obs=False, **settings)
        values = agent._model.policy.q([seen[:1]]).numpy()[0]
        expected = special.softmax(values / 5) if "temperature" in settings else 0.1 + 0.7 * (values == values.max())
        np.testing.assert_allclose(np.bincount(agent.predict(seen)[0] - 2) / len(seen), expected, atol=0.01)


def test_atari_rewards_are_clipped_lives_end_returns_and_frames_are_stored_once():
    pytest.importorskip("ale_py")
    agent = small("DQN", "SpaceInvadersNoFrameskip-v4", num_envs=1, learning_starts=1000, steps_per_iteration=320)
    store = replay_of(agent.learn(320)).store
    assert (store["reward"].max(), agent._model.progress.episodes) == (1, 0)
    assert store["terminal"].any()
    assert sum(column.nbytes for column in store.columns.values()) * 100_000 / store.size < 0.75e9


def test_without_its_replay_a_checkpoint_resumes_with_a_warning(tmp_path, caplog):
    small("DQN", Matching, logdir=tmp_path, save_replay=False).learn(128)
    assert not Checkpoints(tmp_path).latest()["replay"]
    small("DQN", Matching, logdir=tmp_path).learn(256)
    assert "lacks the replay" in caplog.text
    assert (len(Checkpoints(tmp_path).latest()["replay"]), read_summary(tmp_path)["timesteps"]) == (8, 256)


@pytest.mark.parametrize(
    ("kind", "env", "settings", "complaint"),
    [
        ("SAC", Matching, {}, "sac needs continuous actions"),
        ("DDPG", BOX, {"her": True}, "achieved_goal"),
        ("DDPG", Reaching, {"n_step": 3}, "her needs n_step 1"),
        ("DQN", Reaching, {}, "at most 4,096 actions"),
        ("DQN", Matching, {"priority_alpha": 0.5}, "would be ignored"),
        ("DQN", Matching, {"curiosity": "rnd", "int_gamma": 0.9}, "would be ignored"),
        ("DQN", Matching, {"batch_size": None}, "must be a number"),
        ("DQN", Matching, {"target_update_interval": 5}, "target_period"),
        ("DQN", Matching, {"buffer_size": 10**13, "num_timesteps": 10**13}, "lower buffer_size"),
        ("R2D2", Matching, {"lstm_size": 0}, "lstm_size"),
        ("R2D2", Matching, {"sequence_stride": 11}, "would skip steps"),
    ],
)
def test_misfits_are_refused(kind, env, settings, complaint):
    with pytest.raises(tfrl.InputError, match=complaint):
        small(kind, env, **settings)


def success(agent):
    return np.mean([episode.metrics["success"] for episode in agent.evaluate(32)])


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "env"), [("DDPG", Reaching), ("DQN", Flipping)])
def test_hindsight_solves_a_goal_task_that_the_learner_alone_does_not(kind, env):
    settings = {"num_envs": 4, "gamma": 0.9, "batch_size": 64, "replay_ratio": 0.5, "lr": 2e-3}
    settings |= {"hidden_sizes": [64, 64], "n_step": 1}
    alone, helped = (getattr(tfrl, kind)(env=env, her=her, **settings).learn(10_000) for her in (False, True))
    assert success(alone) < 0.2
    assert success(helped) > 0.8


def test_the_fetch_arm_runs_and_reports_its_success():
    pytest.importorskip("gymnasium_robotics")
    rows = []
    small("DDPG", "FetchReach-v4", num_envs=1, eval_freq=128, eval_episodes=1).learn(128, callback=rows.append)
    assert rows[0]["ddpg/gradient_steps"] == 64
    assert {"episode/success", "eval/success"} <= rows[0].keys()


@pytest.mark.slow
def test_r2d2_remembers_a_cue_in_episodes_shorter_than_a_sequence():
    agent = tfrl.R2D2(env=Recalling, hidden_sizes=[16], lstm_size=16, lr=5e-3, target_period=20, n_step=2)
    assert tfrl.evaluate_policy(agent.learn(6000), n_eval_episodes=16)[0] == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "observations", "actions", "settings"),
    [
        ("DQN", "image", "multi_discrete", {"optimizer": "rmsprop", "dueling": False}),
        ("DQN", "discrete", "box", {"action_bins": 9}),
        ("R2D2", "dict", "multi_binary", {"lstm_size": 16, "burn_in": 1, "sequence_length": 2, "batch_size": 16}),
        ("SAC", "image", "box", {"random_shift": 1, "initial_temperature": 0.05}),
        ("DDPG", "dict", "box", {"random_shift": 0}),
    ],
    ids=str,
)
def test_it_learns_in_other_spaces(kind, observations, actions, settings):
    settings = {"hidden_sizes": [32], "gamma": 0.3, "lr": 2e-3, "n_step": 1, "replay_ratio": 0.25} | settings
    settings |= {"conv_channels": [4, 8, 8], "feature_size": 16} if observations != "discrete" else {}
    agent = getattr(tfrl, kind)(env=lambda: Matching(observations, actions), num_envs=8, **settings)
    assert tfrl.evaluate_policy(agent.learn(5000), n_eval_episodes=8)[0] > 8.5


@pytest.mark.parametrize(("kind", "env"), [("DQN", BOX), ("R2D2", Matching), ("SAC", BOX)])
def test_an_exported_policy_acts_as_the_agent_does(kind, env, tmp_path):
    agent, observations = small(kind, env).learn(128), np.float32([[100, 0.3], [101, -1]])
    agent.export(tmp_path / "policy")
    actions, carry = agent.predict(observations, deterministic=True)
    exported = tf.saved_model.load(tmp_path / "policy")
    found = exported(observations) if carry is None else exported(observations, np.zeros_like(carry))[0]
    np.testing.assert_allclose(found, actions, atol=1e-6)


@pytest.mark.full
def test_ape_xs_replay_of_pixels_moves_between_numbers_of_ranks(tmp_path):
    flags = ["--config", "debug", "--algo", "apex", "--image_size", 36, "--batch_size", 8, "--logdir", tmp_path]
    for ranks, steps in [(3, 128), (1, 256), (2, 384)]:
        assert "lacks" not in jobs.train(*flags, "--num_timesteps", steps, ranks=ranks).stderr
    checkpoint = Checkpoints(tmp_path).latest()
    assert [ring["slots"]["written"] for ring in checkpoint["replay"]] == [48] * 8
    assert checkpoint["model"]["apex"]["optimizer"]["steps"] == (384 - 64) // 16
    assert jobs.scalar_steps(tmp_path, "agent_view") == [128, 256, 384]
