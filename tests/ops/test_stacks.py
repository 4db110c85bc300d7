import numpy as np
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from tfrl.core.data import Step
from tfrl.envs.frames import push_frame, start_stack
from tfrl.ops.stacks import push_frames
from tfrl.rollouts.observation_log import ObservationLog

SIZES = {"envs": st.integers(1, 3), "channels": st.sampled_from([1, 3]), "depth": st.integers(2, 4)}


@given(**SIZES)
def test_pushing_in_place_equals_joining_channels(envs, channels, depth):
    random = np.random.default_rng(0)
    stacks, frames = (random.integers(0, 256, (envs, 3, 2, count), np.uint8) for count in (channels * depth, channels))
    expected = np.concatenate([stacks[..., channels:], frames], axis=-1)
    push_frames(stacks, frames)
    np.testing.assert_array_equal(stacks, expected)


@given(**SIZES, steps=st.integers(1, 6), ending=st.sampled_from([0, 0.3, 1]))
def test_frames_stored_once_read_back_as_the_stacks_that_were_seen(envs, channels, depth, steps, ending):
    random, space = np.random.default_rng(0), spaces.Box(0, 255, (3, 2, channels * depth), np.uint8)
    stacks = random.integers(0, 256, (envs, *space.shape), np.uint8)
    for _ in range(2):
        once, whole = ObservationLog(space, stacks, steps, depth), ObservationLog(space, stacks, steps, 1)
        reached, endings = [], 0
        for t in range(steps):
            frames, firsts = random.integers(0, 256, (2, envs, 3, 2, channels), np.uint8)
            reached.append(push_frame(stacks, frames))
            ended = random.random(envs) < ending
            stacks = np.where(ended[:, None, None, None], start_stack(firsts, depth), reached[-1])
            step = Step(stacks, ended, ended, ended, ended, {env: reached[-1][env] for env in np.flatnonzero(ended)})
            once.add(t, step), whole.add(t, step)
            endings += ended.sum()
        table, next_rows = once.finish()
        np.testing.assert_array_equal(table[:], whole.finish()[0])
        np.testing.assert_array_equal(table[next_rows.ravel()], np.concatenate(reached))
        assert once._frames._used == envs * (depth + steps) + endings * depth
