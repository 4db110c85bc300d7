"""Gymnasium's MuJoCo tasks under the ray caster."""

import copy

import gymnasium
import numpy as np
import pytest

from tests import jobs
from tests.envs.support import assert_resumes_exactly, batch_of, random_actions, settings_of
from tfrl.config.released import saved_layer
from tfrl.envs import env_tags, make_batch, make_env
from tfrl.envs.gym.mujoco_ids import is_filmed
from tfrl.envs.scenes import scene_settings

TASKS = [spec.id for spec in gymnasium.registry.values() if "mujoco" in str(spec.entry_point) and spec.version == 5]


@pytest.mark.parametrize("name", TASKS)
def test_pictures_show_the_body_move_and_leave_the_task_alone(name):
    values = {"img_source": "color", "keep_floor": False, "camera_distraction": "easy", "renderer": "fast"}
    env, plain = make_env(name, obs="pixels", frame_skip=2, **values), gymnasium.make(name)
    first = env.reset(seed=1)[0]
    plain.reset(seed=1)
    plain.action_space.seed(0)
    for _ in range(2):
        action = plain.action_space.sample() / 4
        observation, reward, *_ = env.step(action)
        assert reward == plain.step(action)[1] + plain.step(action)[1]
    assert np.array_equal(env.unwrapped.data.qpos, plain.unwrapped.data.qpos)
    assert (observation.shape, observation.dtype) == ((84, 84, 4), np.uint8)
    assert 0.003 < env.view.mask([0]).mean() < 0.5
    assert not np.array_equal(observation[..., -1], first[..., -1])


@pytest.mark.parametrize(
    "values",
    [
        {"env": "Hopper-v5", "img_source": "video", "distraction": "hard", "distraction_dynamic": True},
        {"env": "Reacher-v5", "recolor": "hard", "max_episode_steps": 4},
    ],
    ids=["Hopper", "Reacher"],
)
def test_distracted_tasks_resume_exactly(values):
    assert_resumes_exactly(6, 6, obs="pixels", image_size=24, total_frames=20, **values)


def test_scenes_change_the_pictures_and_not_the_rewards():
    settings, seen = settings_of(env="Walker2d-v5", obs="pixels", image_size=24), []
    for name in ("clean", "color_hard", "distracting_easy"):
        batch = make_batch(scene_settings(settings, name), [0], 0, evaluation=True)
        batch.reset()
        assert batch.picture(0, 40).shape == (40, 40, 3)
        step = batch.step(random_actions(batch, 1)[0])
        seen.append((step.reward[0], step.observation.tobytes()))
    assert [len(set(column)) for column in zip(*seen, strict=True)] == [1, 3]


def test_frames_keep_the_shapes_of_gymnasiums_pictures():
    env = make_env("Hopper-v5", obs="pixels", image_size=None, grayscale=False, frame_stack=1, img_source="noise")
    assert env.reset()[0].shape == env.render().shape == env.observation_space.shape == (480, 480, 3)
    assert batch_of(env="Hopper-v5", obs="pixels", randomBoxNoise=True).reset().shape == (1, 84, 84, 4)


def test_a_copy_draws_its_own_simulation():
    env = make_env("Hopper-v5", obs="pixels")
    other = copy.deepcopy(env)
    assert np.array_equal(env.reset(seed=0)[0], other.reset(seed=0)[0])
    assert np.array_equal(env.step(np.ones(3))[0], other.step(np.ones(3))[0])


def test_a_released_run_keeps_gymnasiums_own_pictures():
    values = {"env": "Hopper-v5", "obs": "pixels"}
    released = saved_layer({"settings": values}).values
    assert (env_tags(values), env_tags(released)) == ({"gym", "pixels", "mujoco"}, {"gym", "pixels"})
    assert (is_filmed(settings_of(**values)), is_filmed(settings_of(**released))) == (True, False)


@pytest.mark.slow
def test_no_gl_is_needed():
    script = "import tfrl; print(tfrl.make_env('Hopper-v5', obs='pixels', img_source='noise').reset()[0].shape)"
    result = jobs.python("-c", script, env={"MUJOCO_GL": "disable"})
    assert (result.stdout, result.stderr) == ("(84, 84, 4)\n", "")


def test_a_site_is_drawn_where_the_task_has_put_it():
    env = make_env("InvertedDoublePendulum-v5", obs="pixels", frame_skip=1)
    env.reset(seed=0)
    task, twin = env.unwrapped, env._twin.data
    env.step(np.zeros(1, np.float32))
    assert twin.site_xpos[0, 2] == pytest.approx(1.2, abs=0.05)
    task.data.site_xpos[0] = 0.5, 0, 0.3
    env._screen(None)
    assert twin.site_xpos[0].tolist() == [0.5, 0, 0.3]
