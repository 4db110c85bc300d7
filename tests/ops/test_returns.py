import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tfrl.ops.returns import generalized_advantages, running_sums

seeds, fractions = st.integers(0, 2**32), st.floats(0, 1)


def naive_advantage(rewards, values, next_values, terminated, ended, discount, lam):
    """The first step's advantage, as the λ-weighted mean of its n-step returns within the episode."""
    horizon = next((t + 1 for t in range(len(rewards)) if ended[t]), len(rewards))
    total = 0.0
    for n in range(1, horizon + 1):
        bootstrap = 0.0 if terminated[n - 1] else next_values[n - 1]
        n_step = sum(discount**k * rewards[k] for k in range(n)) + discount**n * bootstrap
        total += lam ** (n - 1) * (1 if n == horizon else 1 - lam) * n_step
    return total - values[0]


@given(seeds, st.integers(1, 12), fractions, fractions)
def test_advantages_equal_the_weighted_mean_of_n_step_returns(seed, steps, discount, lam):
    random = np.random.default_rng(seed)
    rewards, last_values = random.normal(size=(2, steps, 3))
    values = random.normal(size=(steps + 1, 3))
    terminated, truncated = random.random((2, steps, 3)) < 0.2
    ended = terminated | truncated
    arrays = (rewards, values[:-1], np.where(ended, last_values, values[1:]), terminated, ended)
    expected = [[naive_advantage(*(a[t:, n] for a in arrays), discount, lam) for n in range(3)] for t in range(steps)]
    np.testing.assert_allclose(generalized_advantages(*arrays, discount, lam), expected, atol=1e-9)


def test_a_time_limit_bootstraps_and_a_termination_does_not():
    ones, ended = np.ones((2, 2)), np.array([[True, True], [False, False]])
    terminated = np.array([[True, False], [False, False]])
    advantages = generalized_advantages(ones, 0 * ones, 10 * ones, terminated, ended, discount=0.5, lam=1.0)
    np.testing.assert_array_equal(advantages, [[1, 6], [6, 6]])


@given(seeds, st.integers(1, 9), fractions)
def test_running_sums_carry_across_calls_and_restart_with_episodes(seed, cut, discount):
    random = np.random.default_rng(seed)
    rewards, ended = random.normal(size=(10, 1)), random.random((10, 1)) < 0.3
    first, carried = running_sums(rewards[:cut], ended[:cut], discount, np.zeros(1))
    second, _ = running_sums(rewards[cut:], ended[cut:], discount, carried)
    expected = [
        sum(discount ** (t - k) * rewards[k, 0] for k in range(t + 1) if not ended[k:t].any()) for t in range(10)
    ]
    np.testing.assert_allclose(np.concatenate([first, second])[:, 0], expected, atol=1e-9)
