import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfrl.core.randomness import Key
from tfrl.ops.augmentation import shift_images
from tfrl.ops.minibatches import minibatches
from tfrl.ops.moments import Moments, explained_variance
from tfrl.ops.schedules import crossed, scheduled
from tfrl.ops.trust_region import backtrack, conjugate_gradient, natural_step
from tfrl.world import SoloWorld, share

seeds = st.integers(0, 2**32)


@given(seeds, st.lists(st.integers(0, 9), min_size=1, max_size=5))
def test_merged_moments_equal_those_of_all_samples_even_far_from_zero(seed, sizes):
    parts = [np.random.default_rng([seed, index]).normal(1e6, 2, (size, 3)) for index, size in enumerate([1, *sizes])]
    merged = sum((Moments.of(part) for part in parts), Moments.empty((3,)))
    np.testing.assert_allclose(merged.mean, np.concatenate(parts).mean(0))
    np.testing.assert_allclose(merged.variance, np.concatenate(parts).var(0), atol=1e-7)


def test_explained_variance():
    targets = np.array([0.0, 2.0, 4.0])
    assert explained_variance(targets + 7, targets, SoloWorld()) == 1
    assert explained_variance(targets / 2, targets, SoloWorld()) == pytest.approx(0.75)


def global_minibatches(steps, envs, count, ranks, epoch=0):
    """Each minibatch as a set of (step, global env), and the sizes of the ranks' shares."""
    pieces = []
    for rank in range(ranks):
        mine = share(envs, rank, ranks)
        rows = minibatches(Key(3, 7, mine, envs), steps, count, "test", epoch)
        pieces.append([[(row // len(mine), mine[row % len(mine)]) for row in each] for each in rows])
    return [sorted(pair for piece in batch for pair in piece) for batch in zip(*pieces, strict=True)]


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 30), st.integers(1, 9))
def test_minibatches_cover_a_segment_evenly_and_ignore_the_number_of_ranks(steps, envs, count, ranks):
    alone = global_minibatches(steps, envs, count, 1)
    assert sorted(pair for batch in alone for pair in batch) == [(t, n) for t in range(steps) for n in range(envs)]
    assert len(alone) == min(count, steps * envs)
    assert max(map(len, alone)) - min(map(len, alone)) <= 1
    assert global_minibatches(steps, envs, count, min(ranks, envs)) == alone


def test_each_epoch_shuffles_anew():
    assert global_minibatches(16, 4, 4, 1, epoch=0) != global_minibatches(16, 4, 4, 1, epoch=1)


@given(seeds)
def test_shifts_equal_a_crop_of_the_edge_padded_image(seed):
    random = np.random.default_rng(seed)
    images, shifts = random.integers(0, 255, (3, 9, 7, 2), dtype=np.uint8), random.integers(-4, 5, (3, 2))
    for image, (down, right), shifted in zip(images, shifts, shift_images(images, shifts), strict=True):
        padded = np.pad(image, [(4, 4), (4, 4), (0, 0)], mode="edge")
        np.testing.assert_array_equal(shifted, padded[4 - down : 13 - down, 4 - right : 11 - right])


def test_schedules():
    assert [scheduled(2.0, "linear", done) for done in (0, 0.25, 1.5)] == [2.0, 1.5, 0.0]
    assert scheduled(2.0, "constant", 0.9) == 2.0
    assert [crossed(*counts, 100) for counts in [(0, 99), (99, 100), (100, 199), (150, 450)]] == [
        False,
        True,
        False,
        True,
    ]
    assert not crossed(0, 1000, 0)


@given(seeds)
def test_the_natural_step_solves_the_system_and_reaches_the_kl_limit(seed):
    random = np.random.default_rng(seed)
    root, gradient = random.normal(size=(6, 6)), random.normal(size=6) * 10.0 ** random.integers(-8, 3)
    matrix = root @ root.T + np.eye(6)
    solution = np.linalg.solve(matrix, gradient)
    assert np.linalg.norm(conjugate_gradient(matrix.dot, gradient, 10) - solution) < 1e-3 * np.linalg.norm(solution)
    step = natural_step(matrix.dot, gradient, max_kl=0.02, iterations=10)
    assert 0.5 * step @ matrix @ step == pytest.approx(0.02)


def test_no_gradient_or_no_curvature_gives_no_step():
    assert not natural_step(lambda vector: vector, np.zeros(3), 0.01, 10).any()
    assert not natural_step(lambda vector: 0 * vector, np.ones(3), 0.01, 10).any()


def test_backtracking_halves_until_accepted():
    assert backtrack(lambda fraction: fraction < 0.3) == 0.25
    assert backtrack(lambda fraction: False) == 0
