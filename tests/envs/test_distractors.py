import itertools

import numpy as np
import pytest

import tfrl
from tests.envs.support import SMALL, batch_of, needs_gl, settings_of
from tfrl.config.settings.environment import EnvSettings
from tfrl.core.errors import InputError
from tfrl.envs.backgrounds import library, make_background
from tfrl.envs.backgrounds.library import load_pool
from tfrl.envs.dmc.distraction import SCALES, Distraction
from tfrl.render import load_suite


def episode(source, seed, steps=6, **values):
    background = make_background(settings_of(img_source=source, **SMALL, **values), evaluation=False)
    return np.array(list(itertools.islice(background.frames(np.random.default_rng(seed)), steps)))


@pytest.mark.parametrize(("source", "moves"), [("color", False), ("images", False), ("noise", True), ("video", True)])
def test_backgrounds_change_between_episodes_and_only_some_within_them(source, moves):
    frames = episode(source, seed=0)
    assert (frames.dtype, frames.shape[1:3]) == (np.uint8, (32, 32))
    assert [not np.array_equal(*pair) for pair in itertools.pairwise(frames)] == [moves] * 5
    assert np.array_equal(frames, episode(source, seed=0))
    assert not np.array_equal(frames, episode(source, seed=1))


def test_a_colour_is_flat_and_noise_is_uniform():
    assert len(np.unique(episode("color", 0).reshape(-1, 3), axis=0)) == 1
    noise = episode("noise", 0)
    assert noise.mean() == pytest.approx(127.5, abs=2)
    assert noise.std() == pytest.approx(256 / 12**0.5, abs=2)


def test_video_plays_one_clip_back_and_forth():
    pool = load_pool(settings_of(**SMALL, color_video=False), 32, evaluation=False)
    number = {frame.tobytes(): place for place, frame in enumerate(pool.frames)}
    played = np.array([number[frame.tobytes()] for frame in episode("video", 0, steps=200, color_video=False)])
    assert set(np.diff(played)) == {-1, 1}
    assert set(played) in (set(range(50)), set(range(50, 100)))


def test_grey_clips_are_textured_smooth_in_time_and_held_out():
    grey = settings_of(**SMALL, color_video=False)
    training, held_out = (load_pool(grey, 32, evaluation) for evaluation in (False, True))
    clip = training.clip(0).astype(float)
    motion = np.abs(np.diff(clip, axis=0)).mean()
    assert clip.std(axis=(1, 2)).min() > 15
    assert 0.5 < motion < np.abs(clip[25:] - clip[:25]).mean() / 3
    nearest = min(np.abs(training.frames - frame.astype(float)).mean(axis=(1, 2, 3)).min() for frame in held_out.frames)
    assert nearest > 3 * motion


@pytest.mark.parametrize(
    ("values", "channels"),
    [
        ({}, 3),
        ({"distraction": "easy", "color_video": 0}, 1),
        ({"distractor_version": 1}, 1),
        ({"distractor_version": 1, "distraction": "easy"}, 3),
    ],
)
def test_clips_are_in_colour_unless_asked_or_in_a_released_run(values, channels):
    assert episode("video", 0, **values).shape[-1] == channels


@pytest.mark.parametrize(("level", "clips"), [("easy", 4), ("medium", 8), ("hard", 29)])
def test_a_distraction_limits_the_clips(level, clips):
    assert len(load_pool(settings_of(distraction=level, total_frames=450), 8, evaluation=False).lengths) == clips


@pytest.mark.parametrize(
    ("env", "keep_floor", "kept"),
    [("walker-walk", None, True), ("walker-walk", False, False), ("reacher-easy", None, False), ("reacher-easy", 1, 1)],
)
def test_the_floor_stays_where_it_shows_speed(env, keep_floor, kept):
    batch = batch_of(env=f"dmc/{env}", img_source="noise", keep_floor=keep_floor, image_size=32)
    ground = batch.reset()[0, 22:26, 4:10].astype(float)
    assert (np.abs(np.diff(ground, axis=1)).mean() < 40) == kept


@pytest.fixture(scope="module")
def walker():
    return load_suite().load("walker", "walk").physics


@pytest.mark.parametrize("level", SCALES)
def test_looks_fill_their_ranges_and_stay_inside(walker, level):
    scale, stock = SCALES[level], walker.model.mat_rgba[:, :3]
    distraction = Distraction(walker, 0, level, dynamic=True)
    starts = [next(distraction.looks(np.random.default_rng(seed))) for seed in range(300)]
    walk = list(itertools.islice(distraction.looks(np.random.default_rng(0)), 300))
    cameras = np.array([look.camera for look in starts + walk])
    angle = scale * np.pi / 2
    assert cameras.min(axis=0) == pytest.approx([-angle, -angle, -angle, -0.5 * scale], rel=0.1)
    assert cameras.max(axis=0) == pytest.approx([angle, angle, angle, 1.5 * scale], rel=0.1)
    assert (np.abs(cameras[:, :3]) <= angle).all()
    assert max(np.abs(look.colors - stock).max() for look in starts + walk) == pytest.approx(scale, rel=1e-3)
    assert 0 < np.abs(np.diff(cameras[300:], axis=0)).max() <= 0.4 * scale


def test_a_static_look_lasts_the_episode(walker):
    first, later = itertools.islice(Distraction(walker, 0, "hard", dynamic=False).looks(np.random.default_rng(0)), 2)
    assert np.array_equal(first.camera, later.camera)
    assert np.array_equal(first.colors, later.colors)


@pytest.mark.parametrize("task", [("cheetah", "run"), ("reacher", "easy")])
def test_the_camera_keeps_its_aim_and_stays_above_the_floor(task):
    physics = load_suite().load(*task).physics
    distraction = Distraction(physics, 0, "hard", dynamic=False)
    position, axes = physics.data.cam_xpos[0], physics.data.cam_xmat[0].reshape(3, 3)
    distance = (position - physics.data.subtree_com[0]) @ axes[:, 2]
    aim = position - distance * axes[:, 2]
    for seed in range(50):
        physics.forward()
        look = next(distraction.looks(np.random.default_rng(seed)))
        distraction.apply(look, physics)
        assert position - distance * (1 + look.camera[3]) * axes[:, 2] == pytest.approx(aim)
        assert axes.T @ axes == pytest.approx(np.eye(3))
        assert position[2] > 0


@needs_gl
def test_both_renderers_show_the_same_distraction():
    values = {"env": "dmc/cheetah-run", "distraction": "hard", "total_frames": 50}
    batches = [batch_of([0, 1], renderer=name, **values) for name in ("fast", "gl")]
    fast, gl = (batch.reset().astype(float) for batch in batches)
    for batch in batches:
        batch.close()
    assert np.abs(fast - gl).mean() < 3
    assert np.abs(fast - batch_of([0, 1], **values | {"distraction": "easy"}).reset()).mean() > 6


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"img_source": "noise", "resource_files": "a.mp4"}, "resource_files needs img_source video or images"),
        ({"img_source": "color", "eval_resource_files": "a.mp4"}, "eval_resource_files needs"),
        ({"img_source": "none", "color_video": True}, "color_video needs"),
        ({"img_source": "none", "keep_floor": False}, "keep_floor cannot be off"),
        ({"distraction_dynamic": True}, "distraction_dynamic needs"),
    ],
)
def test_contradictory_settings_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        batch_of(**values)


@pytest.mark.parametrize("asked", [100, 8000])
def test_a_pool_that_only_a_default_makes_too_large_is_cut_to_fit(monkeypatch, asked):
    monkeypatch.setattr(library, "POOL_LIMIT", 120 * 8 * 8)
    assert len(library.load_pool(EnvSettings(total_frames=asked), 8, evaluation=False).frames) == 40


def test_a_pool_that_is_asked_to_be_too_large_is_refused():
    for make in (tfrl.make_env, lambda env, **given: tfrl.PPO(env=env, **given)):
        with pytest.raises(InputError, match="total_frames must be at most 50724"):
            make("dmc/cartpole-swingup", img_source="video", total_frames=50_725)


@pytest.mark.parametrize("values", [{}, {"env": "InvertedPendulum-v5", "obs": "pixels", "img_source": "color"}])
def test_sensor_noise_has_its_sd_is_new_in_each_frame_and_resumes(values):
    clean, noisy, resumed = (batch_of(sensor_noise=sd, frame_stack=2, **SMALL, **values) for sd in (0, 8, 8))
    action = np.zeros((1, 1), np.float32)
    plain, seen = ((each.reset(), each.step(action).observation)[1].astype(int) for each in (clean, noisy))
    older, newer = np.split(np.where((plain > 30) & (plain < 225), seen - plain, np.nan), 2, axis=-1)
    assert (np.nanmean(newer), np.nanstd(newer)) == pytest.approx((0, 8), abs=0.7)
    assert abs(np.nanmean(older * newer)) < 8
    assert abs(np.nanmean(newer[:, 1:] * newer[:, :-1])) < 8
    resumed.load_state(noisy.state())
    np.testing.assert_array_equal(resumed.step(action).observation, noisy.step(action).observation)
