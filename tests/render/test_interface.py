"""What both renderers promise: backgrounds, masks, purity, and errors that name the remedy."""

import copy
import logging
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.render_fidelity import load_task, random_states
from tests.render.scenes import FLAT_LIGHT, OVERHEAD_CAMERA, build, draw, mujoco, renderer_for
from tfrl.core.errors import InputError
from tfrl.render import make_renderer

# A level floor on the left, a black ball over it, a red ghost on the right, and the sky around them.
WORLD = (
    OVERHEAD_CAMERA + '<geom type="plane" size=".5 1 1" pos="-.5 0 0" rgba="0 1 0 1"/>'
    '<geom size=".15" pos="-.4 0 .2" rgba="0 0 0 1"/><geom size=".15" pos=".5 0 0" rgba="1 0 0 .5"/>'
)
SKY_BOX = '<texture type="skybox" builtin="flat" rgb1="0 0 1" rgb2="0 0 1" width="8"/>'
SKY, FLOOR, BALL, GHOST = (2, 45), (2, 2), (24, 12), (24, 36)
TETRAHEDRON = '<mesh name="mesh" vertex="0 0 0  1 0 0  0 1 0  0 0 1"/>'


@pytest.fixture
def world():
    return build(WORLD, assets=SKY_BOX, visual=FLAT_LIGHT)


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


@pytest.mark.parametrize("scenery", ["all", "floor", "none"])
def test_backgrounds_show_where_scenery_is_replaced(choice, world, scenery):
    renderer, backgrounds = renderer_for(world, choice=choice, scenery=scenery), noise(1, 48, 48, 3)
    picture, mask = renderer.render([0], backgrounds)[0], renderer.mask([0])[0]
    behind = backgrounds[0] if scenery != "all" else np.broadcast_to([0, 0, 255], picture.shape)
    assert renderer.name == choice
    np.testing.assert_array_equal(picture[SKY], behind[SKY])
    np.testing.assert_array_equal(picture[FLOOR], behind[FLOOR] if scenery == "none" else [0, 255, 0])
    np.testing.assert_array_equal(picture[BALL], 0)
    np.testing.assert_allclose(picture[GHOST], 0.25 * behind[GHOST] + [0.75 * 255, 0, 0], atol=2)
    # The ball is black and the ghost faint, so a mask made from colours would lose them.
    assert [mask[place] for place in (SKY, FLOOR, BALL, GHOST)] == [False, scenery != "none", True, True]


def test_backgrounds_blend_by_coverage(choice):
    renderer = renderer_for(load_task("cheetah-run").physics, choice=choice, scenery="none")
    black, backgrounds = renderer.render([0]).astype(int), noise(1, 48, 48, 3)
    clear = (renderer.render([0], np.full_like(backgrounds, 40)) - black) / 40
    assert set(np.unique(np.round(4 * clear))) == {0, 1, 2, 3, 4}
    np.testing.assert_allclose(
        renderer.render([0], backgrounds), black + np.round(4 * clear) / 4 * backgrounds, atol=1.5
    )


def test_grey_and_strided_backgrounds_are_accepted_and_left_unchanged(choice, world):
    renderer, wide = renderer_for(world, choice=choice, size=(21, 30), scenery="none"), noise(2, 21, 60, 3)
    wide.flags.writeable = False
    grey = wide[:, ::-1, ::2, :1]
    np.testing.assert_array_equal(renderer.render([0, 0], grey), renderer.render([0, 0], grey.repeat(3, axis=-1)))


@pytest.mark.parametrize(
    "backgrounds", [noise(2, 48, 48, 3), noise(1, 48, 48), noise(1, 8, 8, 3), np.ones((1, 48, 48, 3))]
)
def test_misshapen_backgrounds_are_refused(choice, world, backgrounds):
    with pytest.raises(ValueError, match=r"must be uint8 \[1, 48, 48, 3 or 1\]"):
        renderer_for(world, choice=choice, scenery="none").render([0], backgrounds)


def test_the_manipulator_backdrop_counts_as_sky_and_its_ramps_as_floor():
    physics = load_task("manipulator-bring_ball").physics
    for scenery, names in [("all", []), ("floor", ["background"]), ("none", ["floor", "wall1", "wall2", "background"])]:
        replaced = np.flatnonzero(renderer_for(physics, scenery=scenery)._scene.replaced)
        assert [physics.model.id2name(index, "geom") for index in replaced] == names


def test_each_environment_of_a_batch_is_drawn_from_its_own_model(choice):
    batch = [load_task("reacher-easy", seed).physics for seed in range(3)]
    batch[1].named.model.geom_size["ground", :2] = 0.2
    renderer = renderer_for(*batch, choice=choice, scenery="floor")
    alone = [draw(physics, choice=choice, scenery="floor") for physics in batch]
    np.testing.assert_array_equal(renderer.render(np.array([2, 1, 0, 2])), [alone[2], alone[1], alone[0], alone[2]])
    assert not np.array_equal(alone[0], alone[2])
    assert renderer.render([]).shape == (0, 48, 48, 3) and renderer.mask([]).shape == (0, 48, 48)


def test_a_picture_follows_every_change_and_remembers_none(choice):
    physics = load_task("finger-turn_easy").physics
    model, data = physics.named.model, physics.named.data
    renderer = renderer_for(physics, choice=choice)
    first = renderer.render([0])
    for array, key, change in [
        (data.cam_xpos, "cam0", 0.1),
        (data.cam_xmat, "cam0", 0.05),
        (data.geom_xpos, "distal", 0.05),
        (data.light_xdir, "light", 0.3),
        (model.cam_fovy, "cam0", 10),
        (model.mat_rgba, "self", -0.2),
        (model.mat_rgba, "grid", [-0.3, 0, 0, 0]),
        (model.geom_rgba, "proximal", 0.3),
        (model.site_rgba, "target", 0.3),
        (model.site_size, "target", 0.02),
        (model.light_diffuse, "light", -0.3),
    ]:
        before = array[key].copy()
        array[key] = before + change
        assert not np.array_equal(renderer.render([0]), first), key
        array[key] = before
        for picture in renderer.render([0, 0]):  # The second time, the ray caster keeps its tiles.
            np.testing.assert_array_equal(picture, first[0])


@pytest.mark.parametrize("task", ["cartpole-swingup", "reacher-easy", "ball_in_cup-catch", "manipulator-bring_peg"])
def test_reused_tiles_equal_tiles_drawn_afresh(task):
    """Bodies move, and with them their shadows and reflections in tiles that they do not touch themselves."""
    env = load_task(task)
    seasoned, forgetful = (renderer_for(env.physics, size=(84, 84), scenery="floor") for _ in range(2))
    for _ in random_states(env, 24):
        forgetful._scratch.kept_tiles["digest"] = 0
        np.testing.assert_array_equal(seasoned.render([0]), forgetful.render([0]))
    assert seasoned._scratch.kept_tiles["digest"].all()


def test_rendering_leaves_the_simulation_alone(choice):
    watched, unwatched = load_task("ball_in_cup-catch"), load_task("ball_in_cup-catch")
    renderer = renderer_for(watched.physics, choice=choice, scenery="none")
    for _ in zip(random_states(watched, 2), random_states(unwatched, 2), strict=True):
        renderer.render([0], noise(1, 48, 48, 1))
        renderer.mask([0])
    np.testing.assert_array_equal(watched.physics.get_state(), unwatched.physics.get_state())
    assert watched.physics.model.to_bytes() == unwatched.physics.model.to_bytes()


def test_a_copied_renderer_follows_the_copied_simulation(choice, world):
    renderer = renderer_for(world, choice=choice)
    original = renderer.render([0])
    twin_world, twin = copy.deepcopy((world, renderer))
    twin_world.model.geom_rgba[1] = 1
    np.testing.assert_array_equal(twin.render([0])[0][BALL], 255)
    np.testing.assert_array_equal(renderer.render([0]), original)
    for each in (twin, renderer, renderer):
        each.close()


@pytest.mark.parametrize("poison", [np.nan, np.inf, 1e30])
@pytest.mark.parametrize("field", ["geom_xpos", "geom_xmat", "cam_xpos", "cam_xmat", "light_xpos"])
def test_a_diverged_simulation_does_no_lasting_harm(field, poison):
    physics = build(
        OVERHEAD_CAMERA + '<light pos="0 0 2"/><geom type="plane" size="1 1 .1" material="m"/><geom size=".2"/>',
        assets=SKY_BOX + '<texture name="t" type="2d" builtin="checker" width="8" height="8"/>'
        '<material name="m" texture="t" reflectance=".2"/>',
    )
    renderer = renderer_for(physics)
    healthy = renderer.render([0])
    getattr(physics.data, field)[:] = poison
    renderer.render([0, 0])
    physics.forward()
    np.testing.assert_array_equal(renderer.render([0]), healthy)


def test_any_holder_of_a_model_and_its_data_can_be_drawn(choice, world):
    holder = SimpleNamespace(model=SimpleNamespace(ptr=world.model.ptr), data=SimpleNamespace(ptr=world.data.ptr))
    np.testing.assert_array_equal(draw(holder, choice=choice), draw(world, choice=choice))


def test_a_camera_can_be_named():
    physics = load_task("cheetah-run").physics
    np.testing.assert_array_equal(draw(physics, camera_id="back"), draw(physics, camera_id=1))


@pytest.mark.parametrize(
    "options, message",
    [
        ({"camera_id": 1}, r"no camera_id 1; choose from -1 \(free\), 0 \(unnamed\)"),
        ({"camera_id": -2}, "no camera_id -2"),
        ({"camera_id": "side"}, "no camera_id 'side'"),
        ({"choice": "fats"}, "did you mean fast"),
        ({"scenery": "sky"}, "scenery must be one of all, floor, none"),
        ({"size": (0, 8)}, "at least one pixel"),
    ],
)
def test_bad_options_are_explained(world, options, message):
    with pytest.raises(InputError, match=message):
        renderer_for(world, **options)


def test_a_batch_must_hold_one_task(world):
    with pytest.raises(InputError, match="at least one environment"):
        renderer_for()
    with pytest.raises(InputError, match="different models"):
        renderer_for(world, build(OVERHEAD_CAMERA))


@pytest.mark.parametrize(
    "obstacle, shapes, assets",
    [
        ("orthographic camera", '<camera projection="orthographic"/>', ""),
        (
            "wrapped textures",
            '<geom size="1" material="m"/>',
            '<texture name="t" type="2d" builtin="flat" width="2" height="2"/><material name="m" texture="t"/>',
        ),
    ],
)
def test_fast_refuses_what_it_cannot_draw(obstacle, shapes, assets):
    with pytest.raises(InputError, match=f"cannot draw this task's {obstacle}; use --renderer auto or gl"):
        renderer_for(build(shapes + OVERHEAD_CAMERA, assets=assets))


def test_a_reflecting_box_is_drawn_matt_except_for_runs_that_knew_its_reflection():
    box = '<geom type="box" size="1 1 1" material="m"/>' + OVERHEAD_CAMERA
    shiny, matt = (build(box, assets=f'<material name="m" reflectance="{each}"/>') for each in (0.5, 0))
    np.testing.assert_array_equal(renderer_for(shiny).render([0]), renderer_for(matt).render([0]))
    with pytest.raises(InputError, match="cannot draw this task's reflecting box"):
        make_renderer("fast", [shiny], height=8, width=8, camera_id=0, scenery="all", matt_boxes=False)


def test_a_hidden_mesh_needs_no_kernels_for_meshes(caplog):
    physics = build(OVERHEAD_CAMERA + '<geom type="mesh" mesh="mesh" group="3"/>', assets=TETRAHEDRON)
    assert renderer_for(physics, choice="auto")._meshes is None
    assert not caplog.records


def test_auto_falls_back_to_gl_with_a_notice(gl, caplog):
    physics = build('<camera projection="orthographic"/>')
    logger = logging.getLogger("tfrl")
    logger.addHandler(caplog.handler)  # The command line stops this logger from propagating.
    try:
        assert renderer_for(physics, choice="auto").name == "gl"
    finally:
        logger.removeHandler(caplog.handler)
    assert set(caplog.messages) == {
        "The fast renderer cannot draw this task's orthographic camera; using GL, which is much slower."
    }


def test_the_records_lie_over_the_structs_of_this_mujoco():
    physics = load_task("ball_in_cup-catch").physics
    scene = renderer_for(physics, scenery="none")._scene
    count = scene.update(physics.model.ptr, physics.data.ptr)
    assert int(mujoco.mjtObj.mjOBJ_TENDON) in scene.geoms["objtype"][:count]
    for records, structs in [
        (scene.geoms[:count], scene.native.geoms),
        (scene.lights[: scene.native.nlight], scene.native.lights),
        (scene.eyes, scene.native.camera),
    ]:
        for record, struct in zip(records, structs, strict=False):
            for name in set(records.dtype.names) - {"label"}:
                np.testing.assert_array_equal(record[name], np.ravel(getattr(struct, name)), name)
