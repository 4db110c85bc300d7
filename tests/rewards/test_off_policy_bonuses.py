"""Bonuses under learners with a replay."""

import functools
import itertools

import numpy as np
import pytest

import tfrl
from benchmarks.jobs import read_results, read_table
from tests import jobs
from tests.matrices import tiered
from tests.parts import small
from tests.rewards.test_bonuses import BONUSES
from tests.toys import Counting, Matching

LEARNERS = ("SAC", "DQN", "DDPG", "AsyncQ", "ApeX", "R2D2")
CASES = list(itertools.product(BONUSES, LEARNERS))


class Age(tfrl.Bonus):
    """The steps that the episode has taken."""

    def reward(self, steps):
        ages = []
        for memory in steps.memories:
            memory["age"] = memory.get("age", 0) + 1
            ages.append(memory["age"])
        return np.array(ages, float)

    def update(self, segment):
        self.segment = segment
        return {}


def test_the_replay_keeps_the_task_reward_plus_the_bonus_over_its_root_mean_square():
    settings = {"num_envs": 1, "steps_per_iteration": 16, "ext_coeff": 2, "int_coeff": 0.5}
    agent = small("DQN", Counting, curiosity=Age, **settings).learn(16)
    segment, store = agent._model.bonus.segment, agent._trainer._round.replay.store
    ages = np.arange(16) % 3 + 1
    expected = 2 * segment.rewards[:, 0] + 0.5 * ages / np.sqrt(np.cumsum(ages**2) / np.arange(1, 17))
    steps = np.flatnonzero(store.ages[: store.written[0]] < 3)
    np.testing.assert_allclose(store["reward"][steps], expected, rtol=1e-4)
    np.testing.assert_array_equal(segment.observations[:16], store["observation"][steps])
    np.testing.assert_array_equal(segment.observations[segment.next_rows[:-1, 0]], store["observation"][steps[:-1] + 1])


@pytest.mark.parametrize(("curiosity", "learner"), tiered(CASES, slow=[("e3b", "DQN")], name="-".join))
def test_it_trains_and_resumes_exactly(tmp_path, curiosity, learner):
    env = functools.partial(Matching, "vector", "box" if learner in ("SAC", "DDPG") else "discrete")

    def agent(name):
        return small(learner, env, curiosity=curiosity, logdir=tmp_path / name)

    agent("straight").learn(384)
    agent("broken").learn(384, callback=lambda row: row["timesteps"] < 256), agent("broken").learn(384)
    results = read_results(tmp_path / "straight")
    assert read_results(tmp_path / "broken") == results
    assert float(results["rows"][-1][f"{curiosity}/reward"]) > 0


ON_RANKS = list(itertools.product(BONUSES, ("apex", "dqn")))


@pytest.mark.parametrize(("curiosity", "algo"), tiered(ON_RANKS, slow=[("rdb", "apex")], name="-".join))
def test_it_trains_on_two_ranks_even_if_one_only_learns(tmp_path, curiosity, algo):
    flags = ["--algo", algo, "--curiosity", curiosity, "--obs", "pixels", "--image_size", 16, "--num_timesteps", 384]
    jobs.train("--config", "debug", *flags, "--max_episode_steps", 9, "--logdir", tmp_path, ranks=2)
    assert np.isfinite(float(read_table(tmp_path / "progress.csv")[-1][f"{curiosity}/episode_return"]))
