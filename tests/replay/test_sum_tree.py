import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tfrl.replay.sum_tree import SumTree


@given(st.integers(1, 40), st.integers(0, 2**32))
def test_it_finds_what_a_running_sum_finds(size, seed):
    random, tree, weights = np.random.default_rng(seed), SumTree(size), np.zeros(size)
    for _ in range(5):
        places = random.integers(size, size=random.integers(1, 2 * size + 1))
        values = random.integers(0, 4, len(places)) / 4
        tree.assign(places, values)
        for place, value in zip(places, values, strict=True):
            weights[place] = value
        assert (tree.total, tree.leaves.tolist()) == (weights.sum(), weights.tolist())
        if tree.total:
            fractions = np.append(random.random(20), 0)
            expected = np.searchsorted(weights.cumsum(), fractions * tree.total, side="right")
            np.testing.assert_array_equal(tree.find(fractions), expected)


@given(st.integers(0, 2**32))
def test_rounding_never_finds_an_empty_place(seed):
    random, tree = np.random.default_rng(seed), SumTree(100)
    tree.assign(np.arange(100), 1e12)
    tree.assign(np.arange(100), 10.0 ** random.uniform(-9, 9, 100) * (np.arange(100) % 7 == 3))
    assert (tree.find(np.array([0, 1e-300, 0.5, 1 - 1e-16, 1])) % 7 == 3).all()
