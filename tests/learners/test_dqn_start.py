"""How DQN starts out on a new task: held random actions, and centred values."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.parts import small
from tests.toys import Counting, Matching
from tfrl.ops.holds import run_starts


@given(st.integers(0, 100), st.integers(1, 200), st.integers(1, 10))
def test_runs_are_consecutive_and_no_longer_than_asked(seed, steps, longest):
    starts = run_starts(np.random.default_rng(seed), steps, longest)
    assert (len(starts), starts[0]) == (steps, 0)
    assert all(starts[step] in (step, starts[step - 1]) for step in range(1, steps))
    assert np.bincount(starts).max() <= longest


def test_run_lengths_have_the_stated_odds():
    lengths = np.unique(run_starts(np.random.default_rng(0), 100_000, 4), return_counts=True)[1]
    shorter = 6 / np.pi**2 / np.array([1, 4, 9])
    np.testing.assert_allclose(np.bincount(lengths)[1:] / len(lengths), [*shorter, 1 - shorter.sum()], atol=0.01)


@pytest.mark.parametrize(("hold", "mean_length"), [(1, 1), (8, 2.224)])
def test_held_actions_repeat_but_keep_their_share(hold, mean_length):
    training = small("DQN", Matching, num_envs=1, epsilon_hold=hold)._trainer._round
    assert training._draw_noise(0, np.full((20_000, 1), 0.3)).any(axis=2).mean() == pytest.approx(0.3, abs=0.02)
    actions = training._draw_noise(0, np.ones((20_000, 1))).argmax(axis=2)
    assert np.mean(actions[1:] != actions[:-1]) == pytest.approx(2 / 3 / mean_length, abs=0.02)


@pytest.mark.parametrize(("centred", "value"), [(True, 1 / (1 - 0.9)), (False, 0)])
def test_values_start_at_those_of_a_steady_reward(centred, value):
    agent = small("DQN", Counting, gamma=0.9, lr=1e-9, center_values=centred).learn(128)
    for network in (agent._model.policy.q, agent._model.learner._target):
        np.testing.assert_allclose(network([np.float32([[0], [1], [2]])]), value, atol=0.75)
