import dataclasses
import itertools

import numpy as np
import pytest

from tests.envs.support import assert_resumes_exactly, batch_of, random_actions, settings_of
from tfrl.config.settings.environment import SCENES
from tfrl.core.errors import InputError
from tfrl.envs import make_batch, write_animation
from tfrl.envs.dmc.distraction import Distraction
from tfrl.envs.dmc.recoloring import Recoloring
from tfrl.envs.scenes import DECIDED_BY_SCENES, scene_settings, try_scenes
from tfrl.render import load_suite, make_renderer

suite = load_suite()


def scene_batch(name, total_frames=64, **values):
    settings = scene_settings(settings_of(image_size=32, **values), name)
    return make_batch(dataclasses.replace(settings, total_frames=total_frames), [0, 1], 3, evaluation=True)


def test_every_scene_has_the_same_physics_and_pictures_of_its_own():
    physics, pictures = set(), set()
    for name in SCENES:
        batch = scene_batch(name, env="dmc/hopper-hop")
        batch.reset()
        steps = [batch.step(actions) for actions in random_actions(batch, 4)]
        physics.add(b"".join(step.physics_state.poses.tobytes() + step.reward.tobytes() for step in steps))
        pictures.add(steps[-1].observation.tobytes())
        assert steps[-1].observation.shape == (2, 32, 32, 9)
    assert (len(physics), len(pictures)) == (1, len(SCENES))


@pytest.mark.parametrize("name", SCENES)
def test_a_scene_does_not_depend_on_the_runs_distractors(name):
    busy = {"distraction": "hard", "color_distraction": "none", "distraction_dynamic": True, "recolor": "hard"}
    busy |= {"color_video": False, "keep_floor": True, "num_clips": 1, "distractor_version": 1, "eval_scenes": "clean"}
    other = settings_of(img_source="noise", distractor_version=2)
    assert scene_settings(settings_of(**busy), name) == scene_settings(other, name)
    assert busy.keys() - {"distractor_version"} <= set(DECIDED_BY_SCENES)


@pytest.mark.parametrize(
    ("name", "clips"), [("video_easy", 10), ("video_hard", 12), ("distracting_easy", 4), ("distracting_medium", 8)]
)
def test_scenes_take_their_number_of_the_held_out_clips(tmp_path, name, clips):
    for number in range(12):
        write_animation(tmp_path / f"{number}.avi", [np.full((16, 16, 3), 20 * number, np.uint8)] * 3, 10)
    settings = settings_of(image_size=16, img_source="none", eval_scenes=[name], eval_resource_files=str(tmp_path))
    assert len(try_scenes(settings, eval_freq=1, seed=0)) == clips


def test_only_hard_video_replaces_the_floor():
    clean, easy, hard = (
        scene_batch(name, env="dmc/walker-walk").reset().astype(int) for name in ("clean", "video_easy", "video_hard")
    )
    assert np.abs(easy - clean)[:, -4:].mean() < 1 < 15 < np.abs(hard - clean)[:, -4:].mean()


def test_recolouring_shows_what_compiling_the_model_with_those_colours_does():
    xml, assets = suite.cartpole.get_model_and_assets()
    edits = {
        b'name="self" rgba=".7 .5 .3 1"': b'name="self" rgba="1 .2 .4 1"',
        b'rgb1=".1 .2 .3" rgb2=".2 .3 .4"': b'rgb1=".4 0 .2" rgb2=".5 .1 .3"',
        b'markrgb=".2 .3 .4"': b'markrgb=".5 .1 .3"',
        b'rgb1=".4 .6 .8"': b'rgb1=".8 .3 1"',
    }
    stock, edited = suite.cartpole.Physics.from_xml_string(xml, assets), dict(assets)
    for (old, new), name in itertools.product(edits.items(), assets):
        edited[name] = edited[name].replace(old, new)
    compiled = suite.cartpole.Physics.from_xml_string(xml, edited)

    def picture(physics):
        return make_renderer("fast", [physics], height=84, width=84, camera_id=0, scenery="all").render([0]).astype(int)

    assert np.abs(picture(stock) - picture(compiled)).mean() > 20
    offsets = np.array([[0.4, -0.3, 0.1], [0.3, -0.3, -0.1], [0.4, -0.3, 0.3]])
    Recoloring(stock.model, "hard", 84).paint(stock.model, *offsets)
    assert np.abs(picture(stock) - picture(compiled)).mean() < 1


@pytest.mark.parametrize(("level", "spread"), [("easy", 0.1), ("hard", 0.2)])
def test_recolouring_has_the_published_spread_and_leaves_other_materials(level, spread):
    physics = suite.load("cartpole", "swingup").physics
    recoloring, stock, drawn = Recoloring(physics.model, level, 8), physics.model.mat_rgba.copy(), []
    for seed in range(150):
        recoloring.apply(physics.model, np.random.default_rng(seed))
        drawn.append(physics.named.model.mat_rgba["self"][1])
    assert (np.mean(drawn), np.std(drawn)) == pytest.approx((0.5, spread), rel=0.15)
    assert (physics.model.mat_rgba != stock).any(axis=1).sum() == 1


@pytest.mark.parametrize(
    "values", [{"recolor": "hard"}, {"camera_distraction": "hard", "distraction_dynamic": True}], ids=str
)
def test_distractors_resume_exactly_in_any_batch(values):
    assert_resumes_exactly(4, 4, image_size=16, img_source="none", max_episode_steps=3, **values)


def test_camera_and_colours_are_set_apart():
    def seen(**values):
        batch = batch_of(image_size=16, img_source="none", **values)
        batch.reset()
        physics = batch.simulations[0].physics
        return physics.data.cam_xpos.tobytes(), physics.model.mat_rgba.tobytes()

    (stock_camera, stock_colors), (camera, colors) = seen(), seen(distraction="hard")
    assert len({stock_camera, camera, stock_colors, colors}) == 4
    assert seen(camera_distraction="hard") == (camera, stock_colors)
    assert seen(distraction="hard", camera_distraction="none") == (stock_camera, colors)


def published_walk(random, scale, radius, height, steps):
    """Stone et al.'s camera, as a point that moves through space. Rows are azimuth, elevation, roll and zoom."""
    angle, unit = scale * np.pi / 2, radius / 4
    low = np.array([-angle, max(height - angle, 0), radius * (1 - scale / 2)])
    high = np.array([angle, height + angle, radius * (1 + 1.5 * scale)])

    def point(azimuth, elevation, distance):
        level = np.cos(elevation)
        return distance * np.array([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])

    place, velocity, roll, spin, rows = random.uniform(low, high), np.zeros(3), 0.0, 0.0, []
    for _ in range(steps):
        velocity = velocity + random.normal(0, 0.1 * scale * unit, 3)
        velocity *= min(1, 0.4 * scale * unit / np.linalg.norm(velocity))
        x, y, z = target = point(*place) + velocity
        moved = np.clip([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y)), np.linalg.norm(target)], low, high)
        velocity, place = point(*moved) - point(*place), moved
        spin = np.clip(spin + random.normal(0, scale * np.pi / 300), -scale * np.pi / 50, scale * np.pi / 50)
        spin = np.clip(roll + spin, -angle, angle) - roll
        roll += spin
        rows.append([place[0], place[1], roll, place[2] / radius])
    return np.array(rows)


@pytest.mark.parametrize("task", [("cartpole", "swingup"), ("finger", "spin"), ("walker", "walk")])
def test_the_dynamic_camera_moves_at_the_published_speed(task):
    physics = suite.load(*task).physics
    looks = Distraction(physics, 0, "medium", dynamic=True).looks(np.random.default_rng(0))
    ours = np.array([look.camera for look in itertools.islice(looks, 4000)])
    height = np.arcsin(physics.data.cam_xmat[0, 8])
    theirs = published_walk(np.random.default_rng(1), 0.2, np.linalg.norm(physics.data.cam_xpos[0]), height, 4000)
    speeds = [np.abs(np.diff(walk, axis=0)).mean(axis=0) for walk in (ours, theirs)]
    assert speeds[0] == pytest.approx(speeds[1], rel=0.15)


def test_a_released_run_keeps_its_camera_walk():
    batch = batch_of(img_source="none", distraction="hard", distraction_dynamic=True, distractor_version=1)
    batch.reset()
    for _ in range(30):
        batch.step(np.zeros((1, 1)))
    assert batch.simulations[0].physics.data.cam_xpos[0] == pytest.approx([-1.3192612, -3.071416, 1.9110499], abs=1e-6)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: scene_settings(settings_of(), "video_hrad"), "did you mean video_hard"),
        (lambda: scene_settings(settings_of(obs="state"), "clean"), "scenes need the pixels"),
        (lambda: scene_settings(settings_of(env="CartPole-v1", obs="pixels"), "clean"), "scenes need the pixels"),
        (lambda: settings_of(eval_scenes="colour_hard"), "did you mean color_hard"),
        (lambda: settings_of(img_source="none", eval_scenes="clean", eval_resource_files="a"), "needs img_source"),
        (lambda: settings_of(recolor="easy", distraction="easy"), "would both set the colours"),
        (lambda: try_scenes(settings_of(eval_scenes="clean"), 0, 0), "without eval_freq"),
    ],
)
def test_mistakes_are_refused(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()
