import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial import distance

from tests.parts import gaussian_kl
from tfrl.ops.marginal import Marginal
from tfrl.ops.neighbours import Neighbours
from tfrl.ops.reservoir import Reservoir
from tfrl.ops.statistics import area_under_curve, held_out_r2
from tfrl.world import SoloWorld

SCORES = st.lists(st.integers(0, 5), min_size=1, max_size=20).map(np.array)
SEEDS = st.integers(0, 1000)


@given(SCORES, SCORES)
def test_the_area_under_the_curve_is_mann_whitneys_u(positives, negatives):
    u = stats.mannwhitneyu(positives, negatives).statistic
    every_pair = np.ones((len(positives), len(negatives)), bool)
    assert area_under_curve(positives, negatives, every_pair) == pytest.approx(u / len(positives) / len(negatives))


def test_held_out_r2_finds_the_explained_share_and_does_not_reward_memorising():
    random = np.random.default_rng(0)
    features, noise = random.normal(5, 3, (4000, 200)), random.normal(size=4000)
    targets = np.stack([features[:, 0] - 7, features[:, 1] / 3 + noise, noise, 0 * noise], axis=1)
    np.testing.assert_allclose(held_out_r2(features, targets), [1, 0.5, 0, np.nan], atol=0.08)
    assert abs(held_out_r2(features[:240], targets[:240])[2]) < 0.15


@given(SEEDS, st.integers(1, 12), st.integers(1, 20))
def test_nearest_distances_equal_scipys(seed, count, size):
    queries, points = np.split(np.random.default_rng(seed).normal(100, 1, (5 + size, 4)).astype(np.float32), [5])
    expected = np.sort(distance.cdist(queries, points), axis=1)[:, :count]
    np.testing.assert_allclose(np.sort(Neighbours(points).distances(queries, count), axis=1), expected, atol=1e-4)


@given(SEEDS, st.integers(1, 30), st.lists(st.integers(0, 40), max_size=5))
def test_a_reservoir_keeps_the_lowest_keys_however_the_rows_arrive(seed, capacity, cuts):
    keys, reservoir = np.random.default_rng(seed).random(40), Reservoir()
    for rows in np.split(np.arange(40), sorted(cuts)):
        reservoir = reservoir.offered(rows[:, None], keys[rows], capacity, SoloWorld())
    assert reservoir.rows.ravel().tolist() == np.argsort(keys)[:capacity].tolist()


@given(SEEDS, st.integers(1, 6), st.sampled_from([1.0, 5.0]))
def test_the_divergence_from_a_mixture_is_a_soft_minimum_of_those_from_its_members(seed, count, softness):
    random = np.random.default_rng(seed)
    means, stds = random.normal(size=(count + 1, 3)), random.uniform(0.3, 2, (count + 1, 3))
    kls = [gaussian_kl(means[0], stds[0], *member) for member in zip(means[1:], stds[1:], strict=True)]
    (found,) = Marginal(means[1:], stds[1:]).divergences(means[:1], stds[:1], softness)
    assert found == pytest.approx(-softness * np.log(np.mean(np.exp(-np.array(kls) / softness))))


def test_a_gaussian_far_from_every_member_has_a_finite_divergence():
    far = Marginal(np.zeros((2, 1)), np.full((2, 1), 0.01)).divergences(np.full((1, 1), 10), np.full((1, 1), 0.01), 1)
    assert far == pytest.approx([500_000])
