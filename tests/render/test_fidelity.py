"""The ray caster, and the GL renderer, against dm_control's own pictures."""

import numpy as np
import pytest

from benchmarks.render_fidelity import (
    GYMNASIUM_TASKS,
    USUAL_TASKS,
    gl_foreground,
    load_task,
    measure,
    random_states,
    suite_tasks,
)
from tests.matrices import one_a_domain, tiered
from tests.render.scenes import build, draw, mujoco, renderer_for

pytestmark = pytest.mark.usefixtures("gl")

MAX_ERROR, MIN_IOU = 3, 0.97
# The tasks of a domain share their cameras, except that the quadruped has an arena for fetch and hills for escape.
TASK_PER_DOMAIN = [*one_a_domain(suite_tasks()), "quadruped-walk", "quadruped-escape"]


@pytest.fixture
def env(request):
    loaded = load_task(request.param)
    yield loaded
    loaded.physics.free()


@pytest.mark.parametrize("env", USUAL_TASKS, indirect=True)
def test_usual_tasks_look_like_gl(env):
    result = measure(env, states=2)
    assert result.error <= 1  # Tighter than the promise: a lost shadow or reflection costs less than 3.
    assert result.iou >= MIN_IOU


@pytest.mark.parametrize("env, limit", [("cartpole-three_poles", 6), ("fish-upright", 8)], indirect=["env"])
def test_limbs_and_fins_of_about_a_pixel_are_as_bright_as_in_gl(env, limit):
    """Without each sample's normal extrapolated as GL does it, these errors are above 10."""
    assert measure(env, states=2).foreground_error <= limit


@pytest.mark.parametrize("env", ["walker-walk"], indirect=True)
@pytest.mark.parametrize("height, width", [(33, 61), (130, 50)])
def test_any_size_looks_like_gl(env, height, width):
    result = measure(env, states=1, height=height, width=width)
    assert result.error <= MAX_ERROR and result.iou >= MIN_IOU


@pytest.mark.parametrize("env", ["cheetah-run"], indirect=True)
def test_moved_cameras_and_new_colours_look_like_gl(env):
    random, physics = np.random.default_rng(0), env.physics
    renderer = renderer_for(physics, size=(84, 84))
    for _ in random_states(env, 4):
        quaternion = np.array([1, *random.normal(0, 0.15, 3)])
        mujoco.mju_normalize4(quaternion)
        turn = np.empty((3, 3))
        mujoco.mju_quat2Mat(turn.ravel(), quaternion)
        physics.data.cam_xmat[0] = (physics.data.cam_xmat[0].reshape(3, 3) @ turn).ravel()
        physics.data.cam_xpos[0] += random.uniform(-1, 1, 3)
        physics.model.mat_rgba[:, :3] = random.uniform(size=(physics.model.nmat, 3))
        assert np.abs(renderer.render([0])[0].astype(int) - physics.render(84, 84, 0)).mean() <= 1


def test_cube_textures_and_several_lights_look_like_gl():
    physics = build(
        '<camera pos="0 -2 1.2" euler="62 0 0"/><geom type="plane" size="2 2 .2"/>'
        '<light pos="1 -1 2" dir="-1 1 -2" attenuation="1 .1 .1" diffuse=".9 .3 0"/>'
        '<light type="directional" pos="-1 0 2" dir="1 0 -2" diffuse="0 .2 .5"/>'
        '<geom size=".3" pos="-.4 0 .4" euler="10 20 30" material="m"/>'
        '<geom type="box" size=".2 .3 .25" pos=".4 0 .4" euler="30 20 10" material="m"/>',
        assets='<texture name="t" builtin="checker" mark="cross" rgb1="1 0 0" rgb2="0 1 1" width="51"/>'
        '<material name="m" texture="t" emission=".1"/>',
    )
    assert np.abs(draw(physics, size=(84, 84)) - draw(physics, size=(84, 84), choice="gl")).mean() <= 1


@pytest.mark.parametrize("env", ["ball_in_cup-catch", "quadruped-escape"], indirect=True)
def test_the_gl_renderer_equals_dm_control(env):
    """Escape has range finders, whose rays dm_control hides, and makes new terrain at each reset."""
    stock, bare = (renderer_for(env.physics, choice="gl", scenery=scenery) for scenery in ("all", "none"))
    for _ in range(2):
        env.reset()
        np.testing.assert_array_equal(stock.render([0])[0], env.physics.render(48, 48, 0))
        np.testing.assert_array_equal(bare.mask([0])[0], gl_foreground(env.physics, 48, 48, 0))
    stock.close()
    bare.close()


def test_pictures_may_exceed_the_models_frame_buffer():
    physics = build('<camera pos="0 0 1"/><geom size=".2"/>', visual='<global offwidth="16" offheight="16"/>')
    assert np.abs(draw(physics) - draw(physics, choice="gl")).mean() <= MAX_ERROR
    assert physics.model.vis.global_.offwidth == 16


@pytest.mark.parametrize("env", tiered(suite_tasks(), slow=TASK_PER_DOMAIN), indirect=True)
def test_every_task_looks_like_gl(env):
    result = measure(env, states=8)
    assert result.error <= MAX_ERROR and result.iou >= MIN_IOU


@pytest.mark.slow
@pytest.mark.parametrize("env", TASK_PER_DOMAIN, indirect=True)
def test_every_camera_looks_like_gl(env):
    for camera_id in range(-1, env.physics.model.ncam):
        result = measure(env, states=4, camera_id=camera_id)
        assert result.error <= MAX_ERROR and result.iou >= MIN_IOU, camera_id


@pytest.mark.parametrize("env", tiered(GYMNASIUM_TASKS, slow=["Ant-v5", "Hopper-v5", "Pusher-v5"]), indirect=True)
def test_gymnasiums_tasks_look_like_gl(env):
    for camera_id in range(-1, env.physics.model.ncam):
        result = measure(env, states=16, camera_id=camera_id)  # the free camera sees only a dozen pixels of a body
        assert result.error <= MAX_ERROR and result.iou >= MIN_IOU, camera_id


@pytest.mark.parametrize("size, material", [("0 0", "m"), ("0 1.5", "m"), ("0 0", "plain")])
def test_endless_planes_look_like_gl_wherever_the_camera_was_before(size, material):
    physics = build(
        f'<camera pos="17 -1 1.2" euler="70 0 30"/><geom type="plane" size="{size} .05" material="{material}"/>'
        '<light pos="16 1 3"/><geom size=".3" pos="16 1 .4"/>',
        assets='<texture name="t" type="2d" builtin="checker" rgb1=".2 .3 .4" mark="edge" width="100" height="100"/>'
        '<material name="m" texture="t" texuniform="true" texrepeat="3 2" reflectance=".2"/><material name="plain"/>',
    )
    renderer = renderer_for(physics)
    first = renderer.render([0])[0]
    assert np.abs(first - draw(physics, choice="gl")).mean() <= 1
    np.testing.assert_array_equal(renderer.render([0])[0], first)


@pytest.mark.parametrize(
    "haze, camera", [(0.3, 'pos="0 -2 1" xyaxes="1 0 0 0 .2 1"'), (0.6, 'pos="0 -2 2" xyaxes="1 0 .3 0 .4 1"')]
)
def test_the_haze_of_an_endless_plane_looks_like_gl(haze, camera):
    world = f'<camera {camera}/><geom type="plane" size="0 0 1" rgba=".1 .2 .1 1"/><geom size=".2 2" type="capsule"/>'
    sky = '<texture type="skybox" builtin="flat" rgb1="0 0 .3" rgb2="0 0 .3" width="8"/>'
    physics = build(world, assets=sky, visual=f'<map haze="{haze}" zfar="8"/><rgba haze="1 .8 .6 1"/>')
    ours, theirs = (draw(physics, choice=choice, size=(84, 84)) for choice in ("fast", "gl"))
    assert (theirs[..., 0] > 200).sum() > 50
    assert np.abs(ours - theirs).mean() < 1
