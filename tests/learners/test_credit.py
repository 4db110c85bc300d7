"""Every learner must carry a reward back over several steps, which the recipes' own bandits do not ask of it."""

import functools

import pytest

from tests.learners.recipes import RECIPES, score
from tests.matrices import tiered
from tests.toys import Corridor

CONTINUOUS_ONLY = ["option_ppo", "ddpg", "sac", "dbac_reward"]
CASES = [(name, "box") for name in RECIPES] + [(name, "discrete") for name in RECIPES if name not in CONTINUOUS_ONLY]
QUICK = [("ppo", "discrete"), ("dqn", "discrete")]
SLOW = [("trpo", "discrete"), ("ddpg", "box"), ("sac", "box"), ("dbac", "discrete")]


@pytest.mark.parametrize(("gamma", "reward"), [(0.9, Corridor.LARGE), (0.0, Corridor.SMALL)])
@pytest.mark.parametrize(("name", "actions"), tiered(CASES, QUICK, SLOW))
def test_it_walks_to_the_large_reward_only_if_it_looks_ahead(name, actions, gamma, reward):
    recipe = RECIPES[name]
    agent = recipe.agent(env=functools.partial(Corridor, actions), gamma=gamma)
    assert score(agent.learn(recipe.steps)) == pytest.approx(reward)
