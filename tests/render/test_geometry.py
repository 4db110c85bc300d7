"""Intersections, normals and culling, against MuJoCo's own double-precision `mj_ray`."""

import numpy as np
import pytest

from tests.render.scenes import OVERHEAD_CAMERA, build, draw, mujoco, renderer_for, words
from tfrl.render.caster import maths

KINDS = ["plane", "sphere", "capsule", "ellipsoid", "cylinder", "box"]
DIFFUSE_HEADLIGHT = '<headlight ambient="0 0 0" diffuse="1 1 1" specular="0 0 0"/>'


def random_geom(kind, random, spread=0.2):
    # `mj_ray` sees a plane from the front only.
    angles = random.uniform(-40, 40, 3) if kind == "plane" else random.uniform(-180, 180, 3)
    size, position = random.uniform(0.25, 0.5, 3), random.uniform(-spread, spread, 3) - [0, 0, 0.3]
    return f'<geom type="{kind}" size="{words(size)}" pos="{words(position)}" euler="{words(angles)}" rgba="1 1 1 1"/>'


def naive_cast(physics, height, width):
    """Returns each pixel's depth (infinite for a miss) and normal."""
    axes, eye = physics.data.cam_xmat[0].reshape(3, 3), physics.data.cam_xpos[0]
    pixel = 2 * np.tan(np.radians(physics.model.cam_fovy[0]) / 2) / height
    depths, normals = np.full((height, width), np.inf), np.zeros((height, width, 3))
    for row, column in np.ndindex(height, width):
        direction = axes @ [(column + 0.5 - width / 2) * pixel, (height / 2 - row - 0.5) * pixel, -1]
        found = np.zeros(1, np.int32)
        depth = mujoco.mj_ray(
            physics.model.ptr, physics.data.ptr, eye, direction, None, 1, -1, found, normals[row, column]
        )
        if depth >= 0:
            depths[row, column] = depth
    return depths, normals


@pytest.mark.parametrize("kind", KINDS)
def test_depths_equal_mj_ray(kind):
    random, hits = np.random.default_rng(0), 0
    for _ in range(20):
        physics = build('<camera pos="0 0 1" fovy="50"/>' + random_geom(kind, random))
        renderer = renderer_for(physics, size=(8, 8))  # One tile, whose rays stay behind in the scratch memory.
        mask, (expected, _) = renderer.mask([0])[0], naive_cast(physics, 8, 8)
        np.testing.assert_array_equal(mask, np.isfinite(expected))
        np.testing.assert_allclose(renderer._scratch.rays["far"].reshape(8, 8)[mask], expected[mask], rtol=1e-4)
        hits += mask.sum()
    assert hits > 200


@pytest.mark.parametrize("kind", KINDS)
def test_normals_equal_mj_ray(kind):
    """Under a headlight along z, a white surface's brightness is its normal's z."""
    random = np.random.default_rng(1)
    for _ in range(3):
        physics = build('<camera pos="0 0 1" fovy="50"/>' + random_geom(kind, random), visual=DIFFUSE_HEADLIGHT)
        depths, normals = naive_cast(physics, 48, 48)
        errors = np.abs(draw(physics)[..., 0] - 255 * normals[..., 2].clip(0))[np.isfinite(depths)]
        assert np.quantile(errors, 0.7) <= 1  # The rest may lie on an edge, and be antialiased.


@pytest.mark.parametrize("seed", range(8))
def test_masks_of_crowded_scenes_equal_mj_ray_at_any_size(seed):
    """Shapes surround the camera and cross its near plane, which is where culling could go wrong."""
    random = np.random.default_rng(seed)
    geoms = []
    for kind in KINDS[1:] * 3:
        direction = random.normal(size=3)
        position = direction / np.linalg.norm(direction) * random.uniform(0.95, 1.5)
        size, angles = random.uniform(0.02, 0.45, 3), random.uniform(-180, 180, 3)
        geoms.append(f'<geom type="{kind}" size="{words(size)}" pos="{words(position)}" euler="{words(angles)}"/>')
    physics = build(f'<camera euler="{words(random.uniform(-180, 180, 3))}" fovy="140"/>' + "".join(geoms))
    size = random.integers(9, 50, 2)
    expected = np.isfinite(naive_cast(physics, *size)[0])
    assert 0 < expected.mean() < 1
    np.testing.assert_array_equal(renderer_for(physics, size=size).mask([0])[0], expected)


def test_a_thin_distant_capsule_keeps_its_outline():
    physics = build('<camera pos="0 0 50" fovy="0.02"/><geom type="capsule" size=".002 1" euler="90 25 0"/>')
    expected = np.isfinite(naive_cast(physics, 48, 48)[0])
    assert expected.sum() > 400
    assert (renderer_for(physics).mask([0])[0] != expected).sum() <= 2


@pytest.mark.parametrize("kind", ["capsule", "cylinder", "box"])
def test_a_ray_along_the_axis_hits(kind):
    physics = build(OVERHEAD_CAMERA + f'<geom type="{kind}" size=".1 .1 .1"/>')
    assert renderer_for(physics, size=(1, 1)).mask([0]).all()


@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_camera_inside_a_shape_sees_through_it(kind):
    physics = build(OVERHEAD_CAMERA + f'<geom type="{kind}" size=".5 .5 .5" pos="0 0 1"/>')
    assert not renderer_for(physics).mask([0]).any()


def test_log2_and_power_are_as_exact_as_they_claim():
    random = np.random.default_rng(0)
    for x in np.exp(random.uniform(-20, 20, 300), dtype=np.float32):
        assert maths.log2(x) == pytest.approx(np.log2(float(x)), abs=1e-5)
    for base, exponent in np.float32(random.uniform([-0.2, 0.5], [1, 128], (300, 2))):
        assert maths.power(base, exponent) == pytest.approx(max(float(base), 0) ** float(exponent), abs=1e-3)
