"""Every learner must learn, through every kind of head and torso."""

import functools
import itertools

import pytest

import tfrl
from tests.matrices import tiered
from tests.toys import ACTION_SPACES, OBSERVATION_SPACES, Matching, write_expert

LEARNERS = {
    "PPO": {"nsteps_per_seg": 32, "nminibatches": 2, "nepochs": 5, "lr": 3e-3},
    "TRPO": {"timesteps_per_batch": 256, "max_kl": 0.05, "vf_stepsize": 3e-3},
}
QUICK = [
    ("PPO", "vector", "box"),
    ("PPO", "dict", "multi_discrete"),
    ("PPO", "discrete", "multi_binary"),
    ("TRPO", "vector", "box"),
    ("TRPO", "image", "discrete"),
]
SLOW = [("PPO", "image", "discrete"), ("TRPO", "dict", "multi_binary"), ("TRPO", "discrete", "multi_discrete")]
MATRIX = tiered(list(itertools.product(LEARNERS, OBSERVATION_SPACES, ACTION_SPACES)), QUICK, SLOW)


def make(kind, observations, actions, learner=None, **settings):
    sizes = (
        {"conv_channels": [4, 8, 8], "feature_size": 16, "warmup_steps": 64}
        if observations in ("image", "dict")
        else {}
    )
    env = functools.partial(Matching, observations, actions)
    return getattr(tfrl, kind)(
        env=env, gamma=0.3, num_envs=8, hidden_sizes=[32], **LEARNERS[learner or kind] | sizes | settings
    )


def score(agent):
    return tfrl.evaluate_policy(agent, n_eval_episodes=8)[0]


@pytest.mark.parametrize(("kind", "observations", "actions"), MATRIX)
def test_it_learns_to_match_the_cue(kind, observations, actions):
    agent = make(kind, observations, actions, **{"curiosity": "none"})
    assert score(agent) < 8
    assert score(agent.learn(6000)) > 8.5


@pytest.mark.parametrize(
    "options",
    [
        {"use_sde": True, "squash_output": True, "log_std_init": -1},
        pytest.param({"action_std": "state", "shared_torso": True, "cliprange_vf": 1.0}, marks=pytest.mark.slow),
        pytest.param({"action_std": "fixed", "log_std_init": -1, "target_kl": 0.05}, marks=pytest.mark.slow),
        pytest.param({"curiosity": "db", "use_news": False, "db_hidden_size": 16}, marks=pytest.mark.slow),
        pytest.param({"curiosity": "rnd"}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_ppo_learns_with_its_options(options):
    assert score(make("PPO", "vector", "box", **options).learn(8000)) > 8.5


@pytest.mark.parametrize(
    ("learner", "observations", "actions", "reward"),
    [
        ("TRPO", "vector", "discrete", "positive"),
        ("PPO", "image", "multi_binary", "logit"),
        pytest.param("PPO", "dict", "box", "positive", marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_gail_imitates_without_the_tasks_reward(tmp_path, learner, observations, actions, reward):
    expert = write_expert(tmp_path / "expert.npz", Matching(observations, actions))
    options = {"gail_learner": learner.lower(), "gail_reward": reward, "g_step": 1, "d_step": 4, "d_stepsize": 3e-3}
    steps = 8000
    if actions == "box":  # a Gaussian's mean only settles on the expert's once the steps shrink
        options, steps = options | {"lr": 1e-3, "lr_schedule": "linear"}, 16_000
    agent, rows = make("GAIL", observations, actions, learner, expert_dataset=expert, **options), []
    assert agent.settings["ext_coeff"] == 0
    assert score(agent.learn(steps, callback=rows.append)) > 8
    assert rows[-1]["gail/episode_return"] != rows[-1]["episode_return"] > rows[0]["episode_return"]


@pytest.mark.parametrize(("observations", "actions"), [("vector", "box"), ("dict", "discrete")])
def test_cloning_learns_and_survives_the_start_of_training(tmp_path, observations, actions):
    expert = write_expert(tmp_path / "expert.npz", Matching(observations, actions))
    agent = make("PPO", observations, actions, lr=1e-5).pretrain(expert, n_epochs=60, learning_rate=5e-3)
    assert score(agent) > 9
    assert score(agent.learn(1)) > 9
