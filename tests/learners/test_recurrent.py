"""Policies that remember: LSTMs and options."""

import numpy as np
import pytest
from scipy import stats

import tfrl
from tests.parts import first_batch, next_segment, small
from tests.toys import Counting, Levers, Matching, Recalling
from tfrl.core.data import flat
from tfrl.runtime.backend import tf


@pytest.mark.parametrize("env", [Matching, pytest.param(lambda: Matching("dict", "box"), marks=pytest.mark.slow)])
def test_training_on_sequences_sees_what_acting_saw(env):
    agent = small("PPO", env, lstm_size=8, sequence_length=6)
    policy = first_batch(agent)[0].policy
    segment = next_segment(agent, part=1)  # which starts in mid-episode
    carries = segment.carries[: segment.size].reshape(16, 8, -1)
    np.testing.assert_array_equal(carries[1:].any(axis=-1), ~segment.ended[:-1])
    assert carries[0].any(axis=-1).all()

    samples = policy.samples(segment, actions=np.arange(segment.size))
    observations, rows = samples.minibatch(np.arange(samples.per_env * 8))[:2]
    assert set(rows.ravel()) == set(range(segment.size))
    parameters, values = policy.parameters_and_values(observations)
    log_probs = policy.head.log_prob(parameters, flat(segment.actions)[rows.ravel()])
    np.testing.assert_allclose(log_probs, flat(segment.log_probs)[rows.ravel()], atol=1e-5)
    np.testing.assert_allclose(values, segment.values[rows.ravel()], atol=1e-5)


def test_a_time_limit_bootstraps_with_the_carry_of_the_episode_that_it_cut():
    segment = first_batch(small("PPO", Counting, lstm_size=8))[1].segment
    assert segment.carries[segment.next_rows[segment.truncated]].any(axis=-1).all()


@pytest.mark.parametrize("kind", ["PPO", *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("A2C", "A3C"))])
def test_an_lstm_recalls_a_cue_and_predict_and_export_carry_it(kind, tmp_path):
    own = {"nsteps_per_seg": 32, "nminibatches": 2} if kind == "PPO" else {"nsteps_per_seg": 8}
    agent = getattr(tfrl, kind)("MlpLstmPolicy", Recalling, n_lstm=16, net_arch=[16], lr=1e-2, sequence_length=8, **own)
    agent.learn(5000 if kind == "PPO" else 20_000).export(tmp_path / "policy")
    assert tfrl.evaluate_policy(agent, n_eval_episodes=20)[0] == 1

    exported = tf.saved_model.load(str(tmp_path / "policy"))
    carry, its_carry = np.ones((2, 64), np.float32), np.tile(exported.first_carry, (2, 1))
    for t, observations in enumerate(np.float32([[[-1, 0], [1, 0]], [[0, 0]] * 2, [[0, 0]] * 2, [[0, 1]] * 2])):
        actions, carry = agent.predict(observations, carry, episode_start=[t == 0] * 2, deterministic=True)
        its_actions, its_carry = exported(observations, its_carry)
    assert actions.tolist() == its_actions.numpy().tolist() == [0, 1]
    np.testing.assert_allclose(carry, its_carry, atol=1e-5)
    with pytest.raises(tfrl.InputError, match="state must be what predict returned"):
        agent.predict(observations, carry[:1])


def test_an_option_runs_for_its_steps_and_only_its_slice_moves_or_is_scored():
    model, batch = first_batch(small("OptionPPO", Levers, option_steps=3))
    segment = batch.segment
    options, moves = np.split(segment.actions, 2, axis=-1)
    np.testing.assert_array_equal(segment.executed != 0, options == 1)
    is_choosing = np.arange(16) % 10 % 3 == 0  # an episode has 10 steps
    np.testing.assert_array_equal((options[1:] != options[:-1]).any(axis=(1, 2)), is_choosing[1:])

    # The first policy is even between the options, and a unit Gaussian within each.
    expected = (options * stats.norm.logpdf(moves)).sum(axis=-1) + is_choosing[:, None] * np.log(0.5)
    np.testing.assert_allclose(segment.log_probs, expected, atol=0.06)
    inputs = (model.reader.arrays(segment.observations[: segment.size]), segment.carries[: segment.size])
    high, low = model.policy.levels(*inputs, flat(segment.actions))
    np.testing.assert_allclose(low.entropy, stats.norm.entropy(), atol=1e-5)
    expected_values = np.where(is_choosing.repeat(8)[:, None], high.values, low.values)
    np.testing.assert_allclose(segment.values[: segment.size], expected_values, atol=1e-5)
