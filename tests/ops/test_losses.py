import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from tfrl.ops import losses

seeds = st.integers(0, 2**32)


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


@given(seeds)
def test_the_surrogate_stops_rewarding_a_ratio_beyond_the_clip(seed):
    log_ratios, advantages = normal(seed, 2, 20)
    expected = [
        -a * (min(r, 1.2) if a > 0 else max(r, 0.8)) for r, a in zip(np.exp(log_ratios), advantages, strict=True)
    ]
    assert_close(losses.clipped_surrogate_loss(log_ratios, advantages, 0.2), expected)


def test_value_losses():
    values, old, returns = np.float32([[[3, 0], [0.1, 1]], [[0, 0], [0, 3]], [[4, 1], [1, 0]]])
    assert_close(losses.value_loss(values, returns), [1 + 1, 0.81 + 1])
    assert_close(losses.clipped_value_loss(values, old, returns, 0.5), [3.5**2 + 1, 0.81 + 2.5**2])


def test_the_approximate_kl_averages_to_the_true_one():
    old, new = np.float32([0.2, 0.3, 0.5]), np.float32([0.6, 0.1, 0.3])
    assert old @ losses.approximate_kl(np.log(new / old)).numpy() == pytest.approx(stats.entropy(old, new), rel=1e-5)


@given(seeds)
def test_gaussian_terms(seed):
    mean, log_std, points = normal(seed, 3, 5, 4)
    std = np.exp(log_std)
    assert_close(losses.kl_from_standard_normal(mean, std), 0.5 * (mean**2 + std**2 - 1 - 2 * log_std).sum(1))
    assert_close(losses.diagonal_gaussian(mean, std).log_prob(points), stats.norm(mean, std).logpdf(points).sum(1))


@given(seeds)
def test_info_nce_picks_each_positive_among_all_keys(seed):
    queries, keys, bilinear = normal(seed, 3, 4), normal(seed + 1, 7, 4), normal(seed + 2, 4, 4)
    positives = np.int32([2, 3, 4])
    scores = [[query @ bilinear @ key for key in keys] for query in queries]
    expected = [special.logsumexp(row) - row[positive] for row, positive in zip(scores, positives, strict=True)]
    assert_close(losses.info_nce(queries, keys, bilinear, positives), expected)
    assert_close(losses.info_nce(queries, keys, 0 * bilinear, positives), [np.log(7)] * 3)


@given(seeds)
def test_the_discriminator_loss(seed):
    logits, labels = normal(seed, 8), np.float32([0, 1] * 4)
    verdict = stats.bernoulli(special.expit(logits))
    assert_close(losses.discriminator_loss(logits, labels, 0.3), -verdict.logpmf(labels) - 0.3 * verdict.entropy())
