"""E3B and RE3 against their formulas."""

import numpy as np
from scipy.spatial.distance import cdist

from tests.parts import first_batch, small, transitions
from tests.toys import Matching
from tfrl.rewards.memories import memories_by_row


def test_e3b_equals_the_elliptical_bonus_of_each_episode():
    model, batch = first_batch(small("PPO", Matching, curiosity="e3b"))
    segment, memories = batch.segment, memories_by_row([{} for _ in range(8)], batch.segment.ended)
    steps = model.maker.of_segment(segment, np.arange(segment.size)).including(memories=lambda: memories)
    before, _, after = transitions(segment)
    before, after = (model.bonus.features(each).reshape(16, 8, -1).astype(np.float64) for each in (before, after))
    expected = np.zeros((16, 8))
    for time, env in np.ndindex(16, 8):
        seen = before[time - time % 10 : time + 1, env]
        expected[time, env] = after[time, env] @ np.linalg.solve(0.1 * np.eye(16) + seen.T @ seen, after[time, env])
    np.testing.assert_allclose(model.bonus.reward(steps).reshape(16, 8), expected, rtol=1e-3)


def test_re3_equals_the_log_distance_to_the_third_nearest_of_the_past():
    model, batch = first_batch(agent := small("PPO", Matching, curiosity="re3"))
    before, actions, after = transitions(batch.segment)
    assert not agent.bonus(before, actions, after).any()
    model.bonus.update(batch.segment)
    distances = cdist(model.bonus.features(after + 0.5), model.bonus.features(after))
    expected = np.log1p(np.sort(distances, axis=1)[:, 2])
    np.testing.assert_allclose(agent.bonus(before, actions, after + 0.5), expected, atol=1e-3)
