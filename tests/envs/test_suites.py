"""Meta-World, Fetch and Jaco by id, against their own libraries and GL; and `env_kwargs`."""

import gymnasium
import numpy as np
import pytest

import tfrl
from tests.envs.support import needs_gl
from tests.envs.test_sensors import played
from tests.parts import small
from tfrl.envs.gym.ids import register_robotics

SUITES = ["FetchPush-v4", "metaworld/drawer-open-v3", "dmc/manipulation-reach_site"]


def make(env, **settings):
    pytest.importorskip({"F": "gymnasium_robotics", "m": "metaworld", "d": "dm_control"}[env[0]])
    return tfrl.make_env(env, obs="pixels", image_size=32, proprio=True, **settings)


def own_rewards(env, actions):
    """From the suite's library, with nothing of tfrl between."""
    if env.startswith("dmc/"):
        from dm_control import manipulation

        own = manipulation.load("reach_site_features", seed=1)
        own.reset()
        return [own.step(action).reward for action in actions]
    if env.startswith("Fetch"):
        register_robotics()
        own = gymnasium.make(env, reward_type="dense")
        own.reset(seed=1)
    else:
        from metaworld.env_dict import ALL_V3_ENVIRONMENTS

        own = ALL_V3_ENVIRONMENTS["drawer-open-v3"]()
        own._freeze_rand_vec, own._set_task_called, own.seeded_rand_vec = False, True, True
        own.seed(1)
        own.reset()
    return [own.step(action)[1] for action in actions]


@pytest.mark.slow
@pytest.mark.parametrize("env", SUITES)
def test_rewards_are_the_librarys_own_whatever_came_before(env):
    ours = make(
        env, img_source="noise", distraction="easy", env_kwargs={"reward_type": "dense"} if env[0] == "F" else {}
    )
    actions = np.random.default_rng(0).uniform(-0.6, 0.6, (5, *ours.action_space.shape)).astype("f4")
    first = played(ours)
    ours.reset(seed=1)
    rewards = [ours.step(action)[1] for action in actions]
    np.testing.assert_allclose(rewards, own_rewards(env, actions), rtol=1e-6)
    assert len(set(rewards)) > 1
    assert first in ours.observation_space
    assert all(np.array_equal(value, first[key]) for key, value in played(ours).items())


@pytest.mark.slow
@needs_gl
@pytest.mark.parametrize("env", SUITES)
def test_the_ray_caster_draws_them_as_gl_does(env):
    fast, gl = (make(env, renderer=renderer) for renderer in ("auto", "gl"))
    assert fast.describe().startswith("fast")
    (camera,) = fast.sensors.names
    assert np.abs(played(fast)[camera].astype(int) - played(gl)[camera]).mean() < 4


def test_runs_that_learned_from_fetchs_own_pictures_keep_them():
    pytest.importorskip("gymnasium_robotics")
    from tfrl.envs import env_tags

    assert "mujoco" in env_tags({"env": "FetchReach-v4", "obs": "pixels"})
    assert "mujoco" not in env_tags({"env": "FetchReach-v4", "obs": "pixels", "distractor_version": 2})


@pytest.mark.full
def test_fetch_from_pixels_relabels_goals_and_hides_the_true_state():
    pytest.importorskip("gymnasium_robotics")
    agent = small("DBAC", "FetchPush-v4", obs="pixels", image_size=16, num_envs=2, batch_size=8).learn(128)
    assert agent.settings["her"]
    seen = played(tfrl.make_env("FetchPush-v4", obs="pixels", image_size=16))
    features = [
        agent.features(seen | change) for change in ({}, {"achieved_goal": np.ones(3)}, {"desired_goal": np.ones(3)})
    ]
    np.testing.assert_array_equal(features[0], features[1])
    assert not np.allclose(features[0], features[2])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Constant")
def test_a_meta_world_episode_is_a_success_if_any_step_was():
    pytest.importorskip("metaworld")
    from metaworld.policies import SawyerReachV3Policy

    env, script = tfrl.make_env("metaworld/reach-v3", obs="state"), SawyerReachV3Policy()
    observation = env.reset(seed=0)[0]
    for _ in range(80):
        observation, *_, there = env.step(np.clip(script.get_action(observation), -1, 1))
    for _ in range(20):
        *_, away = env.step(np.float32([0, 0, 1, 0]))
    assert (there["success"], away["success"], away["is_success"]) == (1, 0, True)


@pytest.mark.parametrize("given", [{"g": 3.7}, "{g: 3.7}", "g: 37e-1", '{"g": 3.7}'])
def test_env_kwargs_reach_the_constructor(given):
    assert tfrl.make_env("Pendulum-v1", env_kwargs=given).unwrapped.g == 3.7


def test_env_kwargs_come_from_a_file_and_return_with_the_run(tmp_path):
    (tmp_path / "lake.yaml").write_text("env: FrozenLake-v1\nenv_kwargs:\n  map_name: 8x8\n  is_slippery: False\n")
    agent = tfrl.PPO(config=["debug", tmp_path / "lake.yaml"], logdir=tmp_path / "run").learn(128)
    for each in (agent, tfrl.load(tmp_path / "run"), tfrl.PPO(config=tmp_path / "run", logdir=None)):
        assert each.settings["env_kwargs"] == '{"is_slippery": false, "map_name": "8x8"}'
        assert each.observation_space.n == 64


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("{gravity: 3}", "has gravity, which Pendulum-v1 does not take"),
        ("{g:3.7}", "a space after each colon"),
        ("[1]", "a mapping"),
    ],
)
def test_wrong_env_kwargs_are_named(given, message):
    with pytest.raises(tfrl.InputError, match=message):
        tfrl.make_env("Pendulum-v1", env_kwargs=given)


def test_a_mujoco_task_whose_state_is_a_dict_has_no_goals_to_keep(monkeypatch):
    from gymnasium.envs.mujoco.inverted_pendulum_v5 import InvertedPendulumEnv

    class Keyed(InvertedPendulumEnv):
        def __init__(self):
            super().__init__()
            self.observation_space = gymnasium.spaces.Dict(state=self.observation_space)

    monkeypatch.setitem(gymnasium.registry, "Keyed-v0", gymnasium.envs.registration.EnvSpec("Keyed-v0", Keyed))
    assert tfrl.make_env("Keyed-v0", obs="pixels", image_size=16).reset(seed=0)[0].shape == (16, 16, 4)
