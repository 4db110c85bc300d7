"""A2C, REINFORCE and A3C."""

import numpy as np
import pytest
from scipy import stats

from tests.parts import first_batch, next_segment, small
from tfrl.core.data import flat
from tfrl.job.progress import Stopwatch
from tfrl.rollouts.segments import concat_segments
from tfrl.training.rounds.on_policy import Iteration


def test_the_loss_equals_a_naive_one():
    agent = small("A2C", "CartPole-v1", vf_coeff=0.7)
    model, batch = first_batch(agent)
    segment = batch.segment
    terms = model.learner.loss.terms(*model.learner.loss.inputs(batch, entropy_weight=0.1))
    chances = agent.action_probability(segment.observations[: segment.size])
    log_probs = np.log(chances[np.arange(segment.size), flat(segment.executed)])
    errors = segment.values[: segment.size, 0] - batch.returns[:, 0]
    expected = -batch.advantages * log_probs + 0.7 * errors**2 - 0.1 * stats.entropy(chances, axis=1)
    np.testing.assert_allclose(terms["loss"], expected, atol=1e-4)


def test_joined_segments_hold_the_same_steps():
    agent = small("A2C", "CartPole-v1", nsteps_per_seg=9)
    first_batch(agent)
    parts = [next_segment(agent, part) for part in range(1, 4)]
    joined = concat_segments(parts)
    assert joined.ended.sum() > 3
    for rows_of in (lambda each: np.arange(each.size), lambda each: flat(each.next_rows)):
        for name in ("observations", "values"):
            expected = np.concatenate([getattr(each, name)[rows_of(each)] for each in parts])
            np.testing.assert_array_equal(getattr(joined, name)[rows_of(joined)], expected)


@pytest.mark.parametrize("baseline", ["learned", "leave_one_out"])
def test_monte_carlo_advantages_equal_naive_ones(baseline):
    settings = {"returns": "monte_carlo", "baseline": baseline, "gamma": 0.9, "norm_rew": False, "norm_adv": False}
    training, now = (
        small("A2C", "CartPole-v1", nsteps_per_seg=7, **settings)._trainer._round,
        Iteration(0, 0, Stopwatch()),
    )
    training.start()
    training._learn(now)
    (batch,) = now.batches
    lengths = batch.segment.ended.argmax(axis=0) + 1
    assert sorted(each.length for each in training._runner.stats.episodes.values()) == sorted(lengths)
    assert batch.weights.mean() == pytest.approx(1)

    def tail(env, t):
        return sum(0.9**k for k in range(lengths[env] - t))

    for row, (advantage, weight) in enumerate(zip(batch.advantages, batch.weights, strict=True)):
        t, env = divmod(row, 8)
        assert (weight > 0) == (t < lengths[env])
        if weight:
            others = [tail(other, t) for other in range(8) if other != env and t < lengths[other]]
            expected = batch.segment.values[row, 0] if baseline == "learned" else np.mean(others or [0])
            assert advantage == pytest.approx(tail(env, t) - expected, abs=1e-4)


def test_a3cs_entropy_weight_decays_to_its_floor():
    rows = []
    small("A3C", "CartPole-v1", ent_decay=0.8).learn(128 * 5, callback=rows.append)
    assert [row["a3c/entropy_weight"] for row in rows] == pytest.approx([0.04, 0.032, 0.0256, 0.025, 0.025])
    assert {row["a3c/staleness"] for row in rows} == {0}
