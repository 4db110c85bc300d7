"""The statistics against SciPy's own, and against numbers worked out by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tfrl.report import estimates


def scores(seed, sizes, shift=0.0):
    random = np.random.default_rng(seed)
    return [np.round(random.normal(task + shift, 2, size), 1) for task, size in enumerate(sizes)]


@given(st.integers(0, 2**32), st.integers(2, 12))
def test_a_mean_has_students_interval(seed, size):
    values = np.random.default_rng(seed).normal(size=size)
    expected = stats.t.interval(0.95, size - 1, values.mean(), stats.sem(values))
    assert estimates.mean(np.append(values, np.nan)) == pytest.approx((values.mean(), *expected))


def test_the_interquartile_mean_and_its_interval():
    assert estimates.interquartile_mean([np.array([-99.0, 1, 2, 3]), np.array([4.0, 10, 11, 99])]).value == 19 / 4
    values = np.random.default_rng(0).normal(size=12)
    expected = stats.mstats.trimmed_mean_ci(values, (0.25, 0.25))
    assert estimates.interquartile_mean([values])[1:] == pytest.approx(expected)


@given(st.integers(0, 2**32), st.integers(2, 3))
def test_a_score_has_the_same_interval_as_a_mean_and_as_an_aggregate(seed, size):
    values = np.random.default_rng(seed).normal(size=size)
    assert estimates.interquartile_mean([values]) == pytest.approx(estimates.mean(values))


@pytest.mark.parametrize(("centers", "runs"), [([-1, 0, 1], 3), ([-9, -3, -1, 1, 3, 9], 3), ([-1, 1], 10)])
def test_the_interval_of_several_tasks_covers_the_truth(centers, runs):
    random = np.random.default_rng(0)
    found = [estimates.interquartile_mean(list(random.normal(centers, 1, (runs, len(centers))).T)) for _ in range(1000)]
    assert 0.92 < np.mean([each.low <= 0 <= each.high for each in found]) < 0.995


def test_differences_between_tasks_are_no_error():
    assert estimates.interquartile_mean([np.zeros(4), np.full(4, 10.0)]) == (5, 5, 5)


def test_the_probability_of_improvement_is_mann_and_whitneys_with_ties():
    first, second = scores(1, (6, 9), shift=1), scores(2, (8, 5))

    def chance(*each, axis=-1):
        pairs = zip(each[:2], each[2:], strict=True)
        tests = (
            (stats.mannwhitneyu(a, b, axis=axis, method="asymptotic"), a.shape[-1] * b.shape[-1]) for a, b in pairs
        )
        return np.mean([test.statistic / count for test, count in tests], axis=0)

    found = estimates.probability_of_improvement(first, second)
    assert found.value == pytest.approx(chance(*first, *second))
    assert estimates.probability_of_improvement([np.array([1.0, 2])], [np.array([2.0, 2])]).value == 0.25


@pytest.mark.parametrize("runs", [2, 3, 5, 10])
@pytest.mark.parametrize("shifts", [[0], [1], [2.5], [-1, 0, 2]])
def test_the_interval_of_a_probability_of_improvement_covers_the_truth(runs, shifts):
    truth, random, covered = stats.norm.cdf(np.divide(shifts, 2**0.5)).mean(), np.random.default_rng(0), []
    for _ in range(150):
        first, second = (list(random.normal(centres, 1, (runs, len(shifts))).T) for centres in (shifts, 0))
        _, low, high = estimates.probability_of_improvement(first, second)
        covered.append(low <= truth <= high)
    assert np.mean(covered) > 0.91


def test_three_wins_of_three_leave_room_for_doubt():
    value, low, high = estimates.probability_of_improvement([np.array([4.0, 5, 6])], [np.array([1.0, 2, 3])])
    assert (value, high) == (1, 1)
    assert 0.3 < low < 0.6


def test_one_run_gives_no_interval():
    for estimate in (estimates.mean(np.ones(1)), estimates.interquartile_mean([np.ones(1), np.ones(3)])):
        np.testing.assert_array_equal(estimate, [1, np.nan, np.nan])
