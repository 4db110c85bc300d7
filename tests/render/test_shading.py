"""Each effect alone, against values worked out by hand. Both renderers must give them."""

import numpy as np
import pytest

from tests.render.scenes import FLAT_LIGHT, OVERHEAD_CAMERA, build, draw

NO_HEADLIGHT = '<headlight active="0"/>'
MATT = '<material name="matt" rgba="1 1 1 1" specular="0"/>'


def assert_colour(pixel, expected):
    np.testing.assert_allclose(pixel, 255 * np.broadcast_to(expected, 3), atol=2)


def test_an_edge_is_antialiased(choice):
    """The box's right edge halves column 24."""
    box = f'<geom type="box" size="1 2 .001" pos="{-1 + 1 / 48} 0 -.001" rgba="1 1 1 1"/>'
    row = draw(build(OVERHEAD_CAMERA + box, visual=FLAT_LIGHT), choice=choice)[20, 23:26, 0]
    np.testing.assert_allclose(row, [255, 127.5, 0], atol=1)


def test_a_shadow_takes_away_its_own_light_only(choice):
    physics = build(
        OVERHEAD_CAMERA + '<light type="directional" pos="0 0 3" diffuse=".5 .5 .5"/>'
        '<geom type="plane" size="2 2 1" material="matt"/><geom size=".3" pos=".5 0 2"/>',
        assets=MATT,
        visual='<headlight ambient=".2 .2 .2" diffuse="0 0 0" specular="0 0 0"/>',
    )
    picture = draw(physics, choice=choice)
    assert_colour(picture[24, 36], 0.2)
    assert_colour(picture[24, 12], 0.7)


def test_a_coarse_plane_is_lit_at_its_vertices(choice):
    """The spot reaches only the central vertex, so brightness falls linearly to the plane's edge."""
    physics = build(
        OVERHEAD_CAMERA + '<light pos="0 0 1" cutoff="20" diffuse="1 1 1" castshadow="false"/>'
        '<geom type="plane" size="1 1 10" material="matt"/>',
        assets=MATT,
        visual=NO_HEADLIGHT,
    )
    row = draw(physics, choice=choice, size=(49, 49))[24, :, 0]
    np.testing.assert_allclose(row, 255 * (1 - np.abs(np.arange(49) - 24) / 24.5), atol=2)


def test_a_highlight_has_the_colour_of_the_light(choice):
    physics = build(
        OVERHEAD_CAMERA + '<geom size=".5" material="black"/>',
        assets='<material name="black" rgba="0 0 0 1" specular=".5" shininess=".1"/>',
        visual='<headlight specular="1 .5 0"/>',
    )
    picture = draw(physics, choice=choice, size=(49, 49))
    assert_colour(picture[24, 24], [0.5, 0.25, 0])
    assert picture[24, 36, 0] < 10


def test_the_floor_adds_a_dimmed_reflection_of_what_is_above_it(choice):
    physics = build(
        OVERHEAD_CAMERA + '<geom type="plane" size="2 2 1" material="mirror"/>'
        '<geom size=".5" pos="1.5 0 2" rgba="1 0 0 1"/><geom size=".3" pos="-1 0 -1" rgba="0 1 0 1"/>',
        assets='<material name="mirror" rgba="0 0 .5 1" reflectance=".4"/>',
        visual=FLAT_LIGHT,
    )
    picture = draw(physics, choice=choice)
    assert_colour(picture[24, 36], [0.4, 0, 0.5])
    assert_colour(picture[24, 12], [0, 0, 0.5])


def test_a_transparent_shape_is_blended_twice(choice):
    physics = build(
        OVERHEAD_CAMERA
        + '<geom type="plane" size="2 2 1" rgba="0 0 1 1"/><site size=".2" pos="0 0 .3" rgba="1 0 0 .5"/>',
        visual=FLAT_LIGHT,
    )
    assert_colour(draw(physics, choice=choice)[24, 24], [0.75, 0, 0.25])


def test_transparent_shapes_are_blended_from_near_to_far_and_back(choice):
    physics = build(
        OVERHEAD_CAMERA + '<geom size=".1" pos="0 0 0" rgba="0 1 0 .5"/><geom size=".1" pos="0 0 .5" rgba="1 0 0 .5"/>',
        visual=FLAT_LIGHT,
    )
    assert_colour(draw(physics, choice=choice)[24, 24], [1 / 16 + 1 / 2, 1 / 8 + 1 / 4, 0])


def test_a_plane_is_faint_from_behind(choice):
    physics = build(
        OVERHEAD_CAMERA + '<geom type="plane" size="2 2 1" euler="180 0 0" rgba="1 1 1 1"/>', visual=FLAT_LIGHT
    )
    assert_colour(draw(physics, choice=choice)[24, 24], 1 - 0.7**2)


def test_a_texture_starts_at_the_top_left_corner_of_its_plane(choice):
    physics = build(
        OVERHEAD_CAMERA + '<geom type="plane" size=".8 .6 1" material="ramp"/>',
        assets='<texture name="ramp" type="2d" builtin="flat" width="256" height="256"/>'
        '<material name="ramp" texture="ramp" texuniform="true"/>',
        visual=FLAT_LIGHT,
    )
    texels = physics.model.tex_data.reshape(256, 256, 3)
    texels[..., 1], texels[..., 0] = np.indices((256, 256))
    texels[..., 2] = 0
    assert_colour(draw(physics, choice=choice, size=(49, 49))[24, 24], [0.4, 0.3, 0])  # One repeat spans 2 units.


def test_a_fine_texture_is_filtered_to_its_mean(choice):
    physics = build(
        OVERHEAD_CAMERA + '<geom type="plane" size="2 2 1" material="checks"/>',
        assets='<texture name="checks" type="2d" builtin="checker" rgb1="0 0 0" rgb2="1 1 1" width="64" height="64"/>'
        '<material name="checks" texture="checks" texrepeat="333 333"/>',
        visual=FLAT_LIGHT,
    )
    np.testing.assert_allclose(draw(physics, choice=choice), 127.5, atol=2)


@pytest.mark.parametrize("face, euler", list(enumerate(["0 -90 0", "0 90 0", "180 0 0", "0 0 0", "-90 0 0", "90 0 0"])))
def test_the_sky_box_has_its_faces_the_right_way_round(gl, face, euler):
    physics = build(f'<camera euler="{euler}" fovy="80"/>', assets='<texture type="skybox" builtin="flat" width="64"/>')
    faces = physics.model.tex_data.reshape(6, 64, 64, 3)
    faces[..., 0], faces[..., 1], faces[..., 2] = np.indices((6, 64, 64)) * np.reshape([40, 4, 4], (3, 1, 1, 1))
    picture = draw(physics)
    assert (picture[..., 0] == 40 * face).all()
    np.testing.assert_allclose(picture, draw(physics, choice="gl"), atol=2)
