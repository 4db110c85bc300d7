"""Where rays meet meshes.

A kernel whose `meshes` is None is compiled to nothing, so a scene without meshes pays neither time nor start-up.
"""

import numpy as np

from tfrl.render.caster.geometry import intersect
from tfrl.render.caster.maths import (
    MISS,
    ONE,
    ZERO,
    Real,
    Vector,
    advance,
    load,
    matrix,
    point_at,
    subtract,
    transform,
    vector,
)
from tfrl.render.caster.mesh_records import Meshes
from tfrl.render.caster.records import FIRST_LIGHT, LANES, Record, Staged
from tfrl.runtime.kernels import expand, kernel

_OVERLAP = np.float32(1.0002)  # Triangles grow a little, so that no ray slips between two by rounding.


@expand
def meet(staged: Staged, index: int, view: int, rays: Record) -> None:
    """Sets `rays.hit` for a shape of any kind, from rays of one view."""
    if not _intersect_mesh(staged.meshes, index, view, staged.views[view], rays):
        intersect(staged.shapes[index], rays)


@kernel
def _intersect_mesh(meshes: Meshes | None, index: int, view: int, eye: Record, rays: Record) -> bool:
    """Sets `rays.hit`, and `rays.face` where there is a hit. Returns False, and does nothing, for other shapes."""
    if meshes is None:
        return False
    mesh, grid = meshes.uses[index], meshes.grids[index, view]
    if mesh.face_count == 0:
        return False
    faces, points = meshes.faces[mesh.first_face :], meshes.points[view, mesh.first_point :]
    starts, entries = meshes.starts[view, mesh.first_cell :], meshes.entries[view, mesh.first_entry :]
    origin, axes, has_perspective = vector(eye.origin), matrix(eye.axes), eye.has_perspective
    left, bottom, across, along = grid.corner[0], grid.corner[1], grid.density[0], grid.density[1]
    width, height = np.float32(grid.strips[0]), np.float32(grid.strips[1])
    columns, coarseness = grid.columns, grid.coarseness
    for lane in range(LANES):
        rays.hit[lane] = MISS
        near, far = rays.near[lane], rays.far[lane]
        if not near < far:
            continue
        x, y, _ = transform(axes, advance(subtract(load(rays.origin, lane), origin), load(rays.direction, lane), ONE))
        column, row = (x - left) * across, (y - bottom) * along
        if not (column >= ZERO) & (column < width) & (row >= ZERO) & (row < height):
            continue
        cell = np.uint32((np.int32(row) >> coarseness) * columns + (np.int32(column) >> coarseness))
        for entry in range(starts[cell], starts[cell + 1]):
            face = entries[entry]
            a = _seen_along(point_at(points, faces[face, 0]), x, y, has_perspective)
            b = _seen_along(point_at(points, faces[face, 1]), x, y, has_perspective)
            c = _seen_along(point_at(points, faces[face, 2]), x, y, has_perspective)
            depth = _pierce(a, b, c)
            if (depth > near) & (depth < far):
                far = rays.hit[lane] = depth
                rays.face[lane] = face
                if view >= FIRST_LIGHT:  # Any triangle will do for a shadow.
                    break
    return True


@kernel
def _seen_along(point: Vector, x: Real, y: Real, has_perspective: bool) -> Vector:
    """Shears a view's coordinates so that the ray through (x, y) becomes the axis of depth."""
    spread = point[2] if has_perspective else ONE
    return point[0] - x * spread, point[1] - y * spread, point[2]


@kernel
def _pierce(a: Vector, b: Vector, c: Vector) -> Real:
    """Returns the depth at which its axis passes through a triangle, or MISS.

    A corner's barycentric weight is in proportion to the area between the axis and the opposite edge.
    """
    of_a, of_b, of_c = b[0] * c[1] - b[1] * c[0], c[0] * a[1] - c[1] * a[0], a[0] * b[1] - a[1] * b[0]
    total = of_a + of_b + of_c
    if abs(of_a) + abs(of_b) + abs(of_c) > abs(total) * _OVERLAP:  # Their signs differ.
        return MISS
    return a[2] + (of_b * (b[2] - a[2]) + of_c * (c[2] - a[2])) / total
