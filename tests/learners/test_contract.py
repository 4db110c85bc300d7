"""What every learner owes its users: it learns, saves, loads, resumes and runs on two ranks."""

import json
import shutil

import numpy as np
import pytest

import tfrl
from benchmarks.jobs import read_results, read_table
from tests import jobs
from tests.learners.recipes import GOOD_RETURN, RECIPES, score
from tfrl.config.registry import ALGORITHMS
from tfrl.rundir.checkpoints import Checkpoints


def test_every_algorithm_has_a_recipe():
    assert {getattr(tfrl, recipe.kind).algo for recipe in RECIPES.values()} == ALGORITHMS.keys() - {"gail"}


COMPILED_IN_CI = ("ppo", "trpo", "a2c", "acktr", "dqn", "sac")
TIERS = {name: pytest.mark.slow if name in COMPILED_IN_CI else pytest.mark.full for name in RECIPES}
COMPILED = [pytest.param(name, id=f"{name}-xla", marks=[pytest.mark.xla, TIERS[name]]) for name in RECIPES]


@pytest.mark.parametrize("name", [*RECIPES, *COMPILED])
def test_it_learns_saves_loads_and_resumes(name, tmp_path):
    recipe, straight = RECIPES[name], tmp_path / "straight"
    settings = {"save_freq": recipe.steps * 3 // 4, "full_tensorboard_log": True}
    agent = recipe.agent(logdir=straight, **settings)
    assert score(agent) < 8
    assert score(agent.learn(recipe.steps)) > GOOD_RETURN

    agent.save(tmp_path / "agent.npz")
    loaded, observations = tfrl.load(tmp_path / "agent.npz"), np.float32([[100, 0.3], [101, -1]])
    assert (type(loaded), loaded._model.digest()) == (type(agent), agent._model.digest())
    np.testing.assert_array_equal(*(each.predict(observations, deterministic=True)[0] for each in (agent, loaded)))
    assert loaded.predict(observations[0])[0] in agent.action_space

    broken = shutil.copytree(straight, tmp_path / "broken")
    *_, before_last, last = Checkpoints(broken).by_step().items()
    last[1].unlink()
    rows = []
    recipe.agent(logdir=broken, **settings).learn(recipe.steps, callback=rows.append)
    assert rows[0]["timesteps"] > before_last[0] > 0
    assert read_results(broken) == read_results(straight)


QUICK = ["a3c", "apex", "ddpg"]
OTHERS = [name for name in RECIPES if name not in QUICK]


@pytest.mark.parametrize("names", [QUICK, pytest.param(OTHERS, marks=pytest.mark.full)], ids=["some", "others"])
@pytest.mark.slow
def test_it_learns_and_resumes_on_two_ranks(names, tmp_path):
    result = jobs.python("-m", "tests.learners.recipes", tmp_path, *names, ranks=2)
    assert (result.returncode, result.stderr) == (0, "")
    for name, (first, second) in json.loads(result.stdout).items():
        assert first == second, name
        assert first[0] > GOOD_RETURN, name
        steps = [int(row["timesteps"]) for row in read_table(tmp_path / name / "progress.csv")]
        assert steps == sorted(set(steps)), name
