"""Observations that are Tuples and Dicts, in any nesting."""

import copy

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array
from hypothesis import given
from hypothesis import strategies as st

import tfrl
from tests.envs.support import Sampler, assert_resumes_exactly, batch_of
from tests.parts import small
from tfrl.core.data import Trajectory
from tfrl.core.errors import InputError
from tfrl.core.spaces import leaves, select, space_from_state, space_state
from tfrl.envs import pack_observation
from tfrl.rewards.demonstrations import ExpertDataset, read_demonstrations, write_demonstrations
from tfrl.runtime.backend import tf

SIMPLE = [spaces.Box(-1, 1, (2,)), spaces.Discrete(9, start=3), spaces.MultiDiscrete([5, 6]), spaces.MultiBinary(3)]
NESTED = st.recursive(
    st.sampled_from(SIMPLE),
    lambda inner: st.one_of(
        st.lists(inner, min_size=1, max_size=3).map(spaces.Tuple),
        st.dictionaries(st.sampled_from("zam"), inner, min_size=1).map(lambda parts: spaces.Dict(list(parts.items()))),
    ),
    max_leaves=6,
)
BLACKJACK = gymnasium.make("Blackjack-v1").observation_space
MIXED = spaces.Tuple(
    [
        *(spaces.Discrete(9, start=place) for place in range(10)),
        spaces.Dict(view=spaces.Box(0, 255, (3, 12, 10), np.uint8), pair=spaces.Tuple(SIMPLE[:3])),
    ]
)


def samples(space, count):
    """A list of observations, and the same as Gymnasium's vectors batch them."""
    space.seed(0)
    rows = [space.sample() for _ in range(count)]
    return rows, concatenate(space, rows, create_empty_array(space, count))


@given(NESTED, st.integers(1, 3))
def test_every_form_of_a_batch_packs_alike(space, count):
    rows, columns = samples(space, count)
    packed = pack_observation(space, columns)
    for (path, _), column in zip(leaves(space), tf.nest.flatten(columns), strict=True):
        np.testing.assert_array_equal(select(packed, path), column)
    for form in (rows, packed, list(packed)):
        np.testing.assert_array_equal(pack_observation(space, form), packed, strict=True)
    assert pack_observation(space, rows[0]).tobytes() == packed[:1].tobytes()
    assert space_from_state(space_state(space)) == space


def test_a_tuple_of_numbers_may_come_as_a_list_or_an_array():
    for single in [(14, 5, 0), [14, 5, 0], np.array([14, 5, 0])]:
        assert pack_observation(BLACKJACK, single).tolist() == (14, 5, 0)
    assert pack_observation(BLACKJACK, np.array([[14, 5, 0]] * 3)).tolist() == [(14, 5, 0)] * 3
    for wrong, message in [((14, 5), "3 parts"), (14, "not this int"), (((14, 5, 0), {}), "3 parts")]:
        with pytest.raises(InputError, match=message):
            pack_observation(BLACKJACK, wrong)


def test_tuples_resume_exactly():
    assert_resumes_exactly(5, 5, env="Blackjack-v1")
    assert_resumes_exactly(3, 3, source=lambda: Sampler(copy.deepcopy(MIXED)), max_episode_steps=2)


def test_an_old_envs_observation_that_ends_in_a_dict_is_not_taken_for_an_info():
    class Old(Sampler):
        def reset(self):
            return 4, {"cell": 7}

    space = spaces.Tuple([SIMPLE[1], spaces.Dict(cell=SIMPLE[1])])
    assert batch_of(source=Old(space)).reset().tolist() == [(4, (7,))]


@pytest.mark.parametrize("kind", ["PPO", pytest.param("DQN", marks=pytest.mark.slow)])
def test_an_agent_of_nested_observations_trains_loads_and_exports(kind, tmp_path):
    actions = spaces.Box(-1, 1, (2,)) if kind == "PPO" else spaces.Discrete(4)
    agent = small(kind, lambda: Sampler(MIXED, actions), max_episode_steps=5).learn(64)
    agent.save(tmp_path / "agent.npz")
    loaded, (rows, columns) = tfrl.load(tmp_path / "agent.npz"), samples(MIXED, 3)
    expected = agent.predict(rows, deterministic=True)[0]
    np.testing.assert_array_equal(loaded.predict(columns, deterministic=True)[0], expected)
    np.testing.assert_allclose(loaded.predict(rows[1], deterministic=True)[0], expected[1], atol=1e-6)
    loaded.export(tmp_path / "policy")
    np.testing.assert_allclose(tf.saved_model.load(str(tmp_path / "policy"))(columns), expected, atol=1e-6)


def test_demonstrations_of_tuples_are_read_as_recorded_as_rows_and_as_pickles(tmp_path):
    path, choice, flat = tmp_path / "expert.npz", spaces.Discrete(2), {"actions": [0, 1], "episode_starts": [1, 0]}
    packed = pack_observation(MIXED, samples(MIXED, 2)[0])
    write_demonstrations(path, [Trajectory(packed, np.array([0, 1]), np.zeros(2))])
    np.testing.assert_array_equal(read_demonstrations(ExpertDataset(path), MIXED, choice).observations, packed)

    np.savez(path, obs=[(14, 5, 0), (20, 1, 1)], **flat)
    assert read_demonstrations(ExpertDataset(path), BLACKJACK, choice).observations.tolist() == [(14, 5, 0), (20, 1, 1)]
    np.savez(path, obs=[(14, 5, 0), (99, 1, 1)], **flat)
    with pytest.raises(InputError, match=r"observations\[0\] range from 14 to 99"):
        read_demonstrations(ExpertDataset(path), BLACKJACK, choice)

    np.savez(path, obs=np.array([{"hand": (14, 5, 0)}, {"hand": (20, 1, 1)}]), **flat)
    expert = read_demonstrations(ExpertDataset(path, allow_pickle=True), spaces.Dict(hand=BLACKJACK), choice)
    assert expert.observations["hand"].tolist() == [(14, 5, 0), (20, 1, 1)]
