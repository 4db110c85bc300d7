"""Every bonus works under every learner, with every kind of action, and resumes exactly."""

import functools
import itertools

import numpy as np
import pytest

import tfrl
from benchmarks.jobs import read_results
from tests.matrices import tiered
from tests.parts import first_batch, small, transitions
from tests.toys import Matching, Pushing

BONUSES = ("rdb", "db", "cdb", "icm", "rnd", "disagreement", "e3b", "re3")
SPACES = [("image", "box"), ("dict", "discrete")]
QUICK = [("rnd", "TRPO", SPACES[0])]
CASES = list(itertools.product(BONUSES, ("PPO", "TRPO"), SPACES))
SLOW = [(bonus, ("PPO", "TRPO")[place // 2 % 2], SPACES[place % 2]) for place, bonus in enumerate(BONUSES)]
MATRIX = tiered(CASES, QUICK, SLOW, name=lambda case: "-".join([*case[:2], *case[2]]))


@pytest.mark.parametrize(("curiosity", "learner", "spaces"), MATRIX)
def test_it_trains_resumes_and_loads(tmp_path, curiosity, learner, spaces):
    env, size = functools.partial(Matching, *spaces), 128
    if curiosity == "cdb" and spaces[0] == "image":  # its bonus is 0 until it has seen the actions move something
        env, size = Pushing, 1024
    batch = {"nsteps_per_seg": size // 8} if learner == "PPO" else {"timesteps_per_batch": size}

    def agent(name):
        return small(learner, env, curiosity=curiosity, logdir=tmp_path / name, **batch)

    straight = agent("straight").learn(3 * size)
    agent("broken").learn(size)
    agent("broken").learn(3 * size)
    results = read_results(tmp_path / "straight")
    assert read_results(tmp_path / "broken") == results
    assert float(results["rows"][-1][f"{curiosity}/reward"]) > 0

    loaded = tfrl.load(tmp_path / "straight")
    sample = transitions(first_batch(agent("other"))[1].segment)
    np.testing.assert_array_equal(loaded.bonus(*sample), straight.bonus(*sample))
    assert loaded._model.bonus.features(sample[0]).shape == (size, 16)  # rdb's too, with encoder nature
