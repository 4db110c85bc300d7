"""Meshes, skins and height fields: against MuJoCo's own ray test, against GL, and from frame to frame."""

import numpy as np
import pytest

from benchmarks.render_fidelity import load_task, random_states
from benchmarks.render_triangles import torus
from tests.render.scenes import FLAT_LIGHT, OVERHEAD_CAMERA, build, draw, mujoco, renderer_for, words
from tfrl.core.errors import InputError
from tfrl.render import limits, meshes

pytestmark = pytest.mark.slow  # The first of them compiles the kernels for meshes.

CAMERA = '<camera pos="0 -1.6 1.1" euler="62 0 0"/>'
SPOT = '<light pos=".6 -.4 2" dir="-.3 .2 -1"/>'
SUN = '<light type="directional" pos="-1 0 2" dir="1 .3 -2" diffuse=".2 .4 .5"/>'
FLOOR = '<geom type="plane" size="2 2 .2" material="mirror"/>'
MATERIALS = (
    '<material name="mirror" reflectance=".4" rgba=".5 .5 .5 1"/>'
    '<texture name="flat" type="2d" builtin="checker" rgb1="1 .2 0" rgb2="0 .8 1" mark="edge" width="64" height="32"/>'
    '<texture name="cube" builtin="checker" mark="cross" rgb1="1 0 0" rgb2="0 1 1" width="51"/>'
    '<material name="flat" texture="flat" texrepeat="2 3"/><material name="cube" texture="cube"/>'
    '<material name="even" texture="flat" texrepeat="5 3" texuniform="true"/>'
)


def mesh_asset(name, vertices, faces, texcoords=None):
    mapping = "" if texcoords is None else f'texcoord="{words(texcoords)}"'
    return f'<mesh name="{name}" inertia="shell" vertex="{words(vertices)}" face="{words(faces)}" {mapping}/>'


HILLS = np.random.default_rng(0).uniform(size=(7, 9))
ASSETS = (
    MATERIALS
    + mesh_asset("ring", *torus()[:2])
    + mesh_asset("mapped", *torus())
    + mesh_asset("fine", *torus(200, 100)[:2])
    + mesh_asset("half", torus()[0], torus()[1].reshape(24, 24, 3)[:, 12:])
    + f'<mesh name="block" vertex="{words(0.6 * np.indices((2, 2, 2)).reshape(3, -1).T * (1.5, 1, 0.7) - 0.3)}"/>'
    + f'<hfield name="hills" nrow="7" ncol="9" size=".7 .5 .3 .1" elevation="{words(HILLS)}"/>'
)
POSE = 'pos="0 0 .45" euler="25 -20 10"'
HILL = '<geom type="hfield" hfield="hills" pos="0 .1 .15" euler="0 0 20" {}/>'


def geom(mesh, more=""):
    return f'<geom type="mesh" mesh="{mesh}" {POSE} contype="0" conaffinity="0" {more}/>'


def scene(shapes, **options):
    return build(shapes, assets=ASSETS, **options)


def skinned(material='rgba="1 .5 .2 1"', has_texcoords=False):
    """A ring whose two halves follow two bodies."""
    vertices, faces, texcoords = torus()
    share, every = (vertices[:, 0] + 0.6) / 1.2, words(np.arange(len(vertices)))
    bones = "".join(
        f'<bone body="{body}" bindpos="0 0 0" bindquat="1 0 0 0" vertid="{every}" vertweight="{words(weights)}"/>'
        for body, weights in (("left", 1 - share), ("right", share))
    )
    mapping = f'texcoord="{words(texcoords)}"' if has_texcoords else ""
    skin = f'<skin {material} vertex="{words(vertices)}" face="{words(faces)}" {mapping}>{bones}</skin>'
    bodies = (
        '<body name="left" mocap="true" pos="0 0 .3"/><body name="right" mocap="true" pos="0 0 .6" euler="40 0 0"/>'
    )
    return build(CAMERA + SPOT + FLOOR + bodies, assets=MATERIALS, more=f"<deformable>{skin}</deformable>")


def error_against_gl(physics):
    """Returns the mean error over the picture, and the share of pixels on which the masks differ."""
    fast, gl = (renderer_for(physics, choice=choice, size=(84, 84), scenery="none") for choice in ("fast", "gl"))
    disagreement = (fast.mask([0]) != gl.mask([0])).mean()
    gl.close()
    return np.abs(draw(physics, size=(84, 84)) - draw(physics, size=(84, 84), choice="gl")).mean(), disagreement


LIKE_GL = {
    "smooth": geom("ring"),
    "finer than the pixels": geom("fine"),
    "creased, and lit at few corners": geom("block"),
    "open, whose backs cast shadows": geom("half"),
    "texcoords": geom("mapped", 'material="flat"'),
    "uniform texcoords": geom("mapped", 'material="even"'),
    "projected texture": geom("ring", 'material="flat"'),
    "uniform texture": geom("block", 'material="even"'),
    "cube map": geom("ring", 'material="cube"'),
    "transparent": geom("block", 'rgba="1 .3 0 .4"') + '<geom size=".15" pos="0 0 .45"/>',
    "shadowed by a solid": geom("block") + '<geom size=".12" pos=".2 -.1 1"/>' + SUN,
    "used twice": geom("ring") + '<geom type="mesh" mesh="ring" pos=".2 0 .4" euler="80 0 0" rgba="0 1 0 1"/>',
    "site": f'<site type="mesh" mesh="block" {POSE}/>',
    "through the mirror": '<geom type="mesh" mesh="ring" euler="60 0 0"/>',
    "height field": HILL.format("") + SUN,
    "textured height field": HILL.format('material="flat"'),
}


@pytest.mark.parametrize("name", LIKE_GL)
def test_meshes_look_like_gl(gl, name):
    error, disagreement = error_against_gl(scene(CAMERA + SPOT + FLOOR + LIKE_GL[name]))
    assert error <= 1 and disagreement <= 0.002  # Tighter than the promise, which a lost shadow would still keep.


@pytest.mark.parametrize("options", [(), ('material="flat"', True)], ids=["plain", "textured"])
def test_skins_look_like_gl(gl, options):
    error, disagreement = error_against_gl(skinned(*options))
    assert error <= 1 and disagreement <= 0.002


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shapes", [geom("block"), geom("ring"), HILL.format("")], ids=["block", "ring", "hills"])
def test_masks_equal_mujocos_ray_test(shapes, seed):
    """The camera is so near that triangles pass behind it."""
    physics, random, size = scene('<camera fovy="90"/>' + shapes), np.random.default_rng(seed), 20
    eye, turn = physics.data.cam_xpos[0], physics.data.cam_xmat[0]
    eye[:] = *random.uniform(-0.4, 0.4, 2), 0.95
    mujoco.mju_euler2Quat(quaternion := np.empty(4), random.uniform(-1, 1, 3), "xyz")
    mujoco.mju_quat2Mat(turn, quaternion)
    steps = (np.arange(size) + 0.5) * 2 / size - 1
    expected = [
        [
            mujoco.mj_ray(physics.model.ptr, physics.data.ptr, eye, turn.reshape(3, 3) @ (x, -y, -1), None, 1, -1, None)
            > 0
            for x in steps
        ]
        for y in steps
    ]
    assert np.any(expected)
    np.testing.assert_array_equal(renderer_for(physics, size=(size, size)).mask([0])[0], expected)


def test_no_ray_slips_between_triangles():
    """Vertices and diagonals lie exactly on the pixels' centres and samples."""
    field = '<hfield name="h" nrow="257" ncol="257" size="1 1 1 1"/>'
    physics = build(
        OVERHEAD_CAMERA + '<geom type="hfield" hfield="h" rgba="1 1 1 1"/>', assets=field, visual=FLAT_LIGHT
    )
    renderer = renderer_for(physics, size=(32, 32))
    assert renderer.mask([0]).all() and (renderer.render([0]) == 255).all()


def test_pictures_do_not_depend_on_the_size_of_the_cells(monkeypatch):
    physics = scene(CAMERA + SPOT + SUN + FLOOR + geom("ring") + HILL.format(""))
    usual = draw(physics)
    monkeypatch.setattr(meshes, "_ENTRIES_PER_FACE", 1)
    monkeypatch.setattr(meshes, "_ENTRIES_PER_CELL", 0)
    np.testing.assert_array_equal(draw(physics), usual)


def test_each_environment_has_its_own_terrain_and_the_first_ones_textures():
    batch = [scene(CAMERA + SPOT + FLOOR + HILL.format('material="flat"')) for _ in range(2)]
    batch[1].model.hfield_data[30] = 0  # which leaves the outline, and so the tiles that it touches, the same
    alone = [draw(physics) for physics in batch]
    batch[1].model.tex_data[:] = 0
    renderer, order = renderer_for(*batch), [0, 0, 0, 1, 1, 0]
    assert not np.array_equal(*alone)
    np.testing.assert_array_equal(renderer.render(order), [alone[index] for index in order])
    batch[0].model.hfield_size[0, 2] /= 2
    np.testing.assert_array_equal(renderer.render([0])[0], draw(batch[0]))
    assert renderer.render([]).shape == (0, 48, 48, 3)


def test_a_skin_is_followed_with_its_shadow_and_reflection():
    physics, random = skinned(), np.random.default_rng(0)
    renderer, pictures = renderer_for(physics), []
    for _ in range(6):
        physics.data.mocap_pos[1] += random.uniform(-0.1, 0.1, 3)
        physics.forward()
        pictures.append(renderer.render([0])[0])
        np.testing.assert_array_equal(pictures[-1], draw(physics))
    assert len(np.unique(pictures, axis=0)) == 6 and renderer._scratch.kept_tiles["digest"].all()


def test_meshes_may_move_and_be_shown_or_hidden():
    physics = scene(CAMERA + SPOT + FLOOR + geom("block") + geom("fine", 'group="3"'))
    renderer, model = renderer_for(physics), physics.model
    for array, index, value in [(model.geom_group, 2, 0), (physics.data.geom_xpos, 2, 0.3), (model.geom_rgba, 1, 0)]:
        before = renderer.render([0, 0])[1]
        array[index] = value
        assert not np.array_equal(renderer.render([0])[0], before)
        np.testing.assert_array_equal(renderer.render([0])[0], draw(physics))


def test_escape_is_drawn_on_each_episodes_terrain():
    env = load_task("quadruped-escape")
    renderer = renderer_for(env.physics, choice="auto")
    for _ in random_states(env, 5):
        np.testing.assert_array_equal(renderer.render([0])[0], draw(env.physics))
    assert renderer.name == "fast"


def test_a_mesh_stands_before_the_background():
    renderer = renderer_for(scene(CAMERA + FLOOR + geom("ring", 'rgba="0 0 0 1"'), visual=FLAT_LIGHT), scenery="none")
    picture, mask = renderer.render([0], np.full((1, 48, 48, 1), 200, np.uint8))[0], renderer.mask([0])[0]
    assert set(np.unique(picture)) == {0, 50, 100, 150, 200}
    assert (1 - picture / 200).mean() == pytest.approx(mask.mean(), rel=0.03)


@pytest.mark.parametrize("poison", [np.nan, np.inf, 1e30])
@pytest.mark.parametrize("field", ["geom_xpos", "geom_xmat", "cam_xpos", "cam_xmat", "light_xpos", "hfield_data"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_diverged_simulation_does_no_lasting_harm(field, poison):
    physics = scene(CAMERA + SPOT + SUN + FLOOR + geom("mapped", 'material="flat"') + HILL.format(""))
    renderer = renderer_for(physics)
    healthy, array = renderer.render([0]), getattr(physics.model if field == "hfield_data" else physics.data, field)
    before = array.copy()
    array.flat[::2] = poison
    renderer.render([0, 0])
    array[:] = before
    np.testing.assert_array_equal(renderer.render([0]), healthy)


def test_every_use_of_a_mesh_counts_towards_the_limit(monkeypatch):
    physics = scene(CAMERA + geom("ring") * 2 + geom("fine", 'group="3"') + HILL.format(""))
    monkeypatch.setattr(limits, "MAX_TRIANGLES", 2 * 576 + 96)
    assert renderer_for(physics).name == "fast"
    monkeypatch.setattr(limits, "MAX_TRIANGLES", 1247)
    with pytest.raises(InputError, match=r"cannot draw this task's 1,248 triangles \(the limit is 1,247\); use"):
        renderer_for(physics)
