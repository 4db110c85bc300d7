"""Continuous actions far from 0, of any width, and with bounds that stand for infinity."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import tfrl
from tests.parts import small
from tfrl.config.settings.policy import PolicySettings
from tfrl.core.errors import InputError
from tfrl.core.ranges import sampler_of, scaled
from tfrl.policies.actor_critic import make_head

LARGEST = float(np.finfo(np.float32).max)
ODD = spaces.Box(np.array([100, 0, -1e-3, 2e9]), np.array([200, 1e4, 1e-3, 2e9 + 1]), dtype=np.float64)
STILL = np.zeros((400, 1), np.float32)


class Dials(gymnasium.Env):
    """Pays for actions near 70% of their range, and keeps those that it gets."""

    observation_space = spaces.Box(-1, 1, (1,))

    def __init__(self, space):
        self.action_space, self.taken = space, []

    def reset(self, *, seed=None, options=None):
        return STILL[0], {}

    def step(self, action):
        assert action in self.action_space
        self.taken.append(action)
        return STILL[0], -float(np.abs(shares(self.action_space, action) - 0.7).mean()), True, False, {}


def shares(space, actions):
    return (np.asarray(actions, float) - space.low) / (space.high.astype(float) - space.low)


@pytest.mark.parametrize(
    ("low", "high"), [(-1, 1), (-2, 2), (-0.4, 0.4), (-3, 3), (0, 1), (0, np.inf), (-LARGEST, LARGEST)]
)
def test_usual_and_unbounded_ranges_are_left_as_they_are(low, high):
    space = spaces.Box(low, high, (2,))
    assert scaled(space) is space


@pytest.mark.parametrize(
    ("low", "high", "centre", "unit"),
    [
        (100, 200, 150, 50),
        (-64, 64, 0, 64),
        (1, 2, 1.5, 0.5),
        (5, 5, 5, 5),
        (100, np.inf, 100, 100),
        (-1e30, -8, -8, 8),
    ],
)
def test_other_ranges_get_a_centre_and_a_unit(low, high, centre, unit):
    units = scaled(spaces.Box(np.float32([low, -1]), np.float32([high, 1])))
    assert (units.centre.tolist(), units.unit.tolist()) == ([centre, 0], [unit, 1])


@given(st.floats(-1e8, 1e8), st.floats(-5, 8), st.booleans())
def test_a_standard_normal_spreads_over_any_finite_range(low, exponent, squash):
    space = spaces.Box(low, low + 10**exponent, (1,), np.float64)
    head = make_head(space, PolicySettings(squash_output=squash))
    actions = head.to_env(np.float32([[-4], [-0.2], [0.2], [4]])).numpy()
    places = shares(space, actions)[:, 0]
    assert places[0] < 0.01 and places[-1] > 0.99
    np.testing.assert_allclose(shares(space, head.to_env(head.from_env(actions)))[:, 0], places, atol=0.01)


def test_integers_stop_at_their_bounds():
    head = make_head(spaces.Box(0, 255, (1,), np.uint8), PolicySettings())
    assert head.to_env(np.float32([[-1.5], [0.5], [1.5]])).numpy().ravel().tolist() == [0, 191, 255]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("PPO", {}),
        ("PPO", {"use_sde": True, "log_std_init": -1.0}),
        ("TRPO", {"squash_output": True}),
        ("SAC", {}),
        ("DDPG", {"noise_std": 0.5}),
        ("DQN", {"action_bins": 3, "epsilon_end": 1.0}),
    ],
)
def test_every_policy_explores_every_entry(kind, settings):
    observations = np.random.default_rng(0).normal(size=STILL.shape)
    places = shares(ODD, small(kind, lambda: Dials(ODD), **settings).predict(observations)[0])
    assert (places.min(0) < 0.25).all() and (places.max(0) > 0.75).all()
    np.testing.assert_allclose(places.mean(0), 0.5, atol=0.1)


def test_an_option_explores_its_own_entries_and_rests_the_others():
    space = spaces.Box(np.float32([100, -300]), np.float32([200, 100]))
    actions = small("OptionPPO", lambda: Dials(space)).predict(STILL)[0]
    assert (actions == [100, 0]).any(axis=1).all()
    assert (np.ptp(shares(space, actions), axis=0) > 0.9).all()


def test_ppo_finds_the_best_action_and_gives_its_density_in_the_envs_units():
    space = spaces.Box(np.float32([100, -1e-3]), np.float32([200, 1e-3]))
    agent = tfrl.PPO(env=lambda: Dials(space), lr=3e-3, nsteps_per_seg=32).learn(4096)
    best = agent.predict(STILL[0], deterministic=True)[0]
    np.testing.assert_allclose(shares(space, best), 0.7, atol=0.1)
    mean, std = agent.action_probability(STILL[0])
    np.testing.assert_allclose(mean, best, rtol=1e-5)
    density = agent.action_probability(STILL[0], actions=[160, 5e-4], logp=True)
    assert density == pytest.approx(stats.norm(mean, std).logpdf([160, 5e-4]).sum(), abs=1e-3)


def test_cloning_reaches_actions_far_from_zero(tmp_path):
    np.savez(tmp_path / "expert.npz", obs=STILL, actions=STILL + 170, episode_starts=np.ones(len(STILL)))
    agent = small("PPO", lambda: Dials(spaces.Box(100, 200, (1,))))
    agent.pretrain(tmp_path / "expert.npz", learning_rate=1e-2)
    assert agent.predict(STILL[0], deterministic=True)[0] == pytest.approx(170, abs=3)


@pytest.mark.parametrize(("kind", "settings"), [("SAC", {}), ("DDPG", {}), ("DQN", {}), ("PPO", {"squash_output": 1})])
@pytest.mark.parametrize("low", [-LARGEST, 0])
def test_what_needs_a_range_refuses_huge_bounds(kind, settings, low):
    with pytest.raises(InputError, match=r"finite range.*means unbounded"):
        small(kind, lambda: Dials(spaces.Box(low, LARGEST, (1,))), **settings)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
def test_huge_bounds_give_actions_of_a_usual_size(dtype):
    largest = (np.iinfo if dtype == np.int32 else np.finfo)(dtype).max
    space = spaces.Box(-largest, largest, (3,), dtype)
    assert np.abs(sampler_of(space).sample()).max() < 10
    assert make_head(space, PolicySettings()).to_env(np.float32([[-2, 0, 3]])).numpy().tolist() == [[-2, 0, 3]]


def test_the_warm_up_takes_actions_of_a_usual_size_within_huge_bounds():
    envs = []
    small("PPO", lambda: envs.append(Dials(spaces.Box(-LARGEST, LARGEST, (1,)))) or envs[-1]).learn(128)
    taken = np.concatenate([env.taken for env in envs if env.taken])
    assert len(taken) == 64 + 128
    assert np.abs(taken).max() < 10
