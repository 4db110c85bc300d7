"""Cameras, depths, joints, randomisation and delay, each against MuJoCo itself."""

import contextlib

import numpy as np
import pytest

import tfrl
from tests.envs.support import needs_gl
from tests.jobs import ROOT
from tfrl.config.settings.environment import EnvSettings
from tfrl.envs import make_batch
from tfrl.envs.dmc.sensors import actuated_joints
from tfrl.envs.dmc.simulation import mujoco
from tfrl.envs.scenes import scene_settings

ARM = f"{ROOT}/examples/arm.py:Reach"
SENSORS = {"cameras": ["wrist", "front"], "depth": True, "proprio": True, "image_size": 24, "image_width": 40}


def played(env, steps=3):
    observation, random = env.reset(seed=1)[0], np.random.default_rng(0)
    for _ in range(steps):
        observation = env.step(random.uniform(-1, 1, env.action_space.shape).astype("f4"))[0]
    return observation


@needs_gl
def test_each_sensor_reads_what_mujoco_does():
    env = tfrl.make_env(ARM, **SENSORS, max_depth=1.5, frame_stack=2)
    seen, physics = played(env), env.physics
    assert seen in env.observation_space
    assert set(seen) == {"front", "wrist", "front_depth", "wrist_depth", "proprio"}
    np.testing.assert_allclose(seen["proprio"], physics.get_state(), rtol=1e-6)
    exact = physics.copy()
    exact.model.vis.quality.offsamples = 0  # or GL would sample depths off the pixels' centres
    for name in SENSORS["cameras"]:
        assert np.abs(seen[name][..., 3:].astype(int) - physics.render(24, 40, name)).mean() < 1.5
        levels = 255 * np.minimum(exact.render(24, 40, name, depth=True) / 1.5, 1)
        assert np.quantile(np.abs(seen[f"{name}_depth"][..., 1] - levels), 0.98) < 0.6
    by_gl = played(tfrl.make_env(ARM, **SENSORS, max_depth=1.5, frame_stack=2, renderer="gl"))
    assert np.median(np.abs(by_gl["front_depth"].astype(int) - seen["front_depth"])) <= 2


def test_a_depth_is_the_distance_along_the_cameras_axis():
    env = tfrl.make_env(ARM, cameras=["front"], depth=True, image_size=25, max_depth=1.0, img_source="noise")
    level, physics = played(env, 0)["front_depth"][-1, 12, -1], env.physics
    axes, slope = physics.data.cam_xmat[0].reshape(3, 3), np.tan(np.radians(45 / 2)) * 24 / 25
    ray = axes @ [0, -slope, -1]  # through the middle of the lowest row, which shows the floor behind the noise
    assert level == round(255 * physics.data.cam_xpos[0, 2] / -ray[2])


def test_cameras_have_their_own_backgrounds_and_the_first_is_that_of_a_single_camera():
    busy = {"img_source": "noise", "distraction": "easy", "sensor_noise": 4, "image_size": 16}
    both, alone = played(tfrl.make_env(ARM, cameras=["front", "wrist"], **busy)), played(tfrl.make_env(ARM, **busy))
    np.testing.assert_array_equal(both["front"], alone)
    assert np.abs(both["front"].astype(int) - both["wrist"])[0].mean() > 40


def test_only_actuated_joints_count():
    model = mujoco.MjModel.from_xml_string("""<mujoco><default><geom size=".1"/></default><worldbody>
        <body name="aim" mocap="true"/>
        <body><joint name="motor"/><geom/><body><joint name="idle"/><geom/></body></body>
        <body><joint name="pulled"/><geom/></body>
        <body><freejoint name="cube"/><geom/></body>
        <body><joint name="shoulder"/><geom/><body name="hand"><joint name="elbow"/><geom/></body></body></worldbody>
        <tendon><fixed name="cord"><joint joint="pulled" coef="1"/></fixed></tendon>
        <equality><weld body1="aim" body2="hand"/></equality>
        <actuator><motor joint="motor"/><motor tendon="cord"/></actuator></mujoco>""")
    assert [model.joint(each).name for each in actuated_joints(model)] == ["motor", "pulled", "shoulder", "elbow"]


@pytest.mark.parametrize("env", [ARM, "Pendulum-v1"], ids=["own", "gymnasium"])
def test_a_delay_gives_the_episode_of_later_actions(env):
    late, prompt = (tfrl.make_env(env, obs="state", action_delay=delay) for delay in (2, 0))
    actions = np.random.default_rng(0).uniform(-1, 1, (2, 5, *late.action_space.shape)).astype("f4")
    for episode in actions:
        late.reset(seed=3), prompt.reset(seed=3)
        for action, due in zip(episode, episode[[0, 0, 0, 1, 2]], strict=True):
            np.testing.assert_array_equal(late.step(action)[0], prompt.step(due)[0])


@pytest.mark.parametrize("kind", ["lights", "textures", "dynamics"])
def test_randomization_follows_the_seed_and_changes_only_its_own_part(kind):
    plain, env = (tfrl.make_env(ARM, proprio=True, image_size=16, randomize=kinds) for kinds in ([], [kind]))
    stock, first = played(plain), played(env)
    env.reset(seed=2)
    again = played(env)
    assert all(np.array_equal(first[key], again[key]) for key in first)
    assert np.array_equal(first["proprio"], stock["proprio"]) == (kind != "dynamics")
    assert np.array_equal(played(env, 0)["front"], played(plain, 0)["front"]) == (kind == "dynamics")
    ratios = env.physics.model.body_mass[1:] / plain.physics.model.body_mass[1:]
    assert np.all((ratios >= 0.8) & (ratios <= 1.25))
    np.testing.assert_allclose(env.physics.model.body_subtreemass[0], env.physics.model.body_mass.sum())


def test_a_robots_scene_adds_one_change_to_the_runs_own():
    settings = EnvSettings.build({"env": ARM, "action_delay": 1, "randomize": ["lights"]}, {"dmc", "pixels"})
    delayed, heavy = scene_settings(settings, "delayed"), scene_settings(settings, "random_dynamics")
    assert (delayed.action_delay, delayed.randomize, delayed.img_source) == (2, ("lights",), "video")
    assert (heavy.action_delay, heavy.randomize) == (1, ("lights", "dynamics"))
    assert scene_settings(settings, "clean").randomize == ()


def test_an_episode_resumes_with_every_sensor_and_ends_with_its_info():
    values = SENSORS | {"env": ARM, "img_source": "noise", "action_delay": 2, "distraction": "easy", "frame_skip": 20}
    settings = EnvSettings.build(values | {"randomize": ["lights", "textures", "dynamics"]}, {"dmc", "pixels"})
    actions = np.random.default_rng(0).uniform(-1, 1, (7, 2, 3))
    with (
        contextlib.closing(make_batch(settings, [0, 1], 0)) as envs,
        contextlib.closing(make_batch(settings, [1], 5)) as other,
    ):
        envs.reset()
        for action in actions[:2]:
            envs.step(action)
        other.load_state(envs.state()[1:])
        reported = []
        for action in actions[2:]:
            step, same = envs.step(action), other.step(action[1:])
            assert step.observation[1:].tobytes() == same.observation.tobytes()
            reported += step.episode_metrics.values()
    assert [each["success"] for each in reported] == [each["distance"] < 0.04 for each in reported] != []


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cameras": ["wrsit"]}, "has no camera 'wrsit'; did you mean wrist"),
        ({"cameras": ["front"], "camera_id": 1}, "cameras or camera_id, not both"),
        ({"max_depth": 2}, "ignored without depth"),
        ({"randomize": ["light"]}, "did you mean lights"),
        ({"randomize": ["lights"], "obs": "state"}, "observes a state"),
        ({"env_kwargs": {"g": 1}}, "env_kwargs"),
    ],
)
def test_a_mistake_is_named(settings, message):
    with pytest.raises(tfrl.InputError, match=message):
        tfrl.make_env(ARM, **settings)


@pytest.mark.parametrize("info", [[1], {"a/b": 1}, {"sd": 1}, {"success": [1, 2]}, {"success": float("nan")}])
def test_an_info_that_cannot_be_logged_is_refused(info):
    from tfrl.envs.dmc.task import checked_info

    with pytest.raises(tfrl.InputError, match="get_info"):
        checked_info(info)
