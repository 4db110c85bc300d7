"""Meshes that are simplified for a picture."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull, KDTree

from tfrl.render import load_suite, make_renderer
from tfrl.render.simplification import simplify


def ball(count, radii):
    points = np.random.default_rng(0).normal(size=(count, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    faces = ConvexHull(points).simplices
    is_inside_out = np.linalg.det(points[faces]) < 0
    faces[is_inside_out] = faces[is_inside_out, ::-1]
    return points * radii, faces


def volume(vertices, faces):
    return np.linalg.det(vertices[faces]).sum() / 6


@given(st.floats(0.1, 0.4), st.floats(0.02, 1))
def test_no_vertex_moves_further_than_a_cell_and_a_plate_keeps_its_volume(cell, thickness):
    vertices, faces = ball(3000, [1, 1, thickness])
    few_vertices, few_faces, kept = simplify(vertices, faces, cell)
    assert len(few_faces) == len(kept) < len(faces) / 2
    assert KDTree(few_vertices).query(vertices)[0].max() < 2 * cell
    assert volume(few_vertices, few_faces) == pytest.approx(volume(vertices, faces), rel=0.15)


@pytest.mark.slow
def test_a_larger_picture_gets_more_triangles_and_physics_keeps_them_all():
    load_suite()
    from dm_control.mujoco import Physics

    vertices, faces = (" ".join(map(str, each.ravel())) for each in ball(8000, [0.3, 0.2, 0.1]))
    physics = Physics.from_xml_string(f"""<mujoco><asset><mesh name="egg" vertex="{vertices}" face="{faces}"/></asset>
        <worldbody><camera pos="0 0 2"/><geom type="mesh" mesh="egg" rgba="1 .5 0 1"/></worldbody></mujoco>""")
    counts = []
    for side in (32, 64):
        options = {"height": side, "width": side, "camera_id": 0, "scenery": "all"}
        full, simple = (make_renderer("fast", [physics], simplify=each, **options) for each in (False, True))
        assert np.abs(full.render([0]).astype(int) - simple.render([0])).mean() < 0.5
        counts.append(simple._meshes._catalog["face_count"][0])
    assert 3 * counts[0] < counts[1] < physics.model.nmeshface / 4 == 15_996 / 4
