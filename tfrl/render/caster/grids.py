"""Sorts a mesh's triangles into a grid over its image in each view, so that a ray need try only those of one cell.

All rays of a view share an origin or a direction, so two dimensions are enough. Unlike a tree of boxes, such a grid is
cheap enough to make for every frame, which a skin needs.

A grid is measured in strips. A camera's rays all pass along the middles of strips, so a triangle that crosses no
middle is left out, as most of a detailed mesh's are. A light's rays pass anywhere.
"""

import numpy as np

from tfrl.render.caster.maths import (
    HALF,
    MISS,
    ONE,
    TINY,
    ZERO,
    Real,
    advance,
    clamp,
    cross,
    dot,
    greatest,
    least,
    matrix,
    point_at,
    subtract,
    transform,
    vector,
)
from tfrl.render.caster.mesh_records import Meshes
from tfrl.render.caster.records import FIRST_LIGHT, MIRRORED, Record, Staged
from tfrl.render.caster.staging import appears_in
from tfrl.runtime.kernels import expand, kernel

_BEHIND = -2  # The column of a vertex behind the near plane. Those beside the grid have −1 or the number of strips.
_SHADOW_FINENESS = np.float32(0.6)  # A light has fewer rays than a camera, so fewer cells repay their making.
_MOST_STRIPS = np.float32(2**20)  # Far more than any picture has; it bounds the grid of a diverged simulation.


@kernel
def sort_triangles(meshes: Meshes | None, staged: Staged, view_count: int, strips_per_pixel: int) -> None:
    """Makes each mesh's grids for the first views, and replaces its shape's bounds in them by those of its vertices."""
    if meshes is None:
        return
    for index in range(staged.stage[0].shape_count):
        for view in range(view_count if meshes.uses[index].face_count else 0):
            bounds = staged.shapes[index].bounds[view]
            bounds[0], bounds[1], bounds[2], bounds[3] = MISS, -MISS, MISS, -MISS
            if appears_in(view, staged.shapes[index], staged):
                _make_grid(meshes, staged, index, view, strips_per_pixel)


@expand
def _make_grid(meshes: Meshes, staged: Staged, index: int, view: int, strips_per_pixel: int) -> None:
    mesh, grid, stage, eye = meshes.uses[index], meshes.grids[index, view], staged.stage[0], staged.views[view]
    points = meshes.points[view, mesh.first_point : mesh.first_point + mesh.vertex_count]
    near = stage.near if eye.has_perspective else -MISS
    image, nearest = _project(mesh, meshes.vertices[mesh.first_vertex :], eye, near, points)
    field, bounds = _field_of(stage, staged.lights, view), staged.shapes[index].bounds[view]
    left, right = greatest(image[0], field[0]), least(image[1], field[1])
    bottom, top = greatest(image[2], field[2]), least(image[3], field[3])
    if not (left < right and bottom < top):
        return
    bounds[0], bounds[1], bounds[2], bounds[3] = left, right, bottom, top

    grid.is_sampled = view < FIRST_LIGHT
    for axis in range(2):
        low, high, start = bounds[2 * axis], bounds[2 * axis + 1], field[2] if axis else field[0]
        if grid.is_sampled:
            density = np.float32(strips_per_pixel) / stage.pixel[axis]
            low = start + np.floor((low - start) * density) / density
        else:
            density = np.floor(_SHADOW_FINENESS * np.sqrt(np.float32(mesh.cell_limit))) / (high - low)
        grid.corner[axis], grid.density[axis] = low, density
        grid.strips[axis] = np.int32(clamp((high - low) * density, ZERO, _MOST_STRIPS)) + 1

    _place_vertices(points, eye.has_perspective, near, grid, meshes.vertex_strips)
    faces = meshes.faces[mesh.first_face : mesh.first_face + mesh.face_count]
    spans = meshes.spans[: _find_spans(faces, points, meshes.vertex_strips, near, grid, meshes.spans)]
    # Cameras see only fronts. Backs cast shadows too, but add none if the light is outside a closed mesh.
    if view < FIRST_LIGHT or (mesh.is_closed and nearest >= stage.near):
        spans = spans[: _keep_fronts(faces, points, eye.has_perspective, view == MIRRORED, spans)]
    _size_cells(spans, mesh, grid)
    _list_triangles(spans, grid, meshes.starts[view, mesh.first_cell :], meshes.entries[view, mesh.first_entry :])


@kernel
def _field_of(stage: Record, lights: np.ndarray, view: int) -> tuple[Real, Real, Real, Real]:
    """Returns the rectangle in which a view has rays: the picture, or the shadow map."""
    if view >= FIRST_LIGHT:
        reach = lights[view - FIRST_LIGHT].shadow_reach
        return -reach, reach, -reach, reach
    left, top = stage.corner[0], stage.corner[1]
    return left, left + np.float32(stage.width) * stage.pixel[0], top - np.float32(stage.height) * stage.pixel[1], top


@kernel
def _project(
    mesh: Record, vertices: np.ndarray, view: Record, near: Real, points: np.ndarray
) -> tuple[tuple[Real, Real, Real, Real], Real]:
    """Sets the vertices' points in the view's coordinates. Returns a rectangle around them, and their least depth."""
    axes, own, has_perspective = matrix(view.axes), matrix(mesh.axes), view.has_perspective
    turn = (transform(own, axes[0]), transform(own, axes[1]), transform(own, axes[2]))
    shift = transform(axes, subtract(vector(mesh.centre), vector(view.origin)))
    left, right, bottom, top, nearest, farthest = MISS, -MISS, MISS, -MISS, MISS, -MISS
    for vertex in range(len(points)):
        x, y, depth = advance(shift, transform(turn, point_at(vertices, vertex)), ONE)
        points[vertex, 0], points[vertex, 1], points[vertex, 2] = x, y, depth
        shrink = ONE / depth if has_perspective else ONE
        left, right = least(left, x * shrink), greatest(right, x * shrink)
        bottom, top = least(bottom, y * shrink), greatest(top, y * shrink)
        nearest, farthest = least(nearest, depth), greatest(farthest, depth)
    if farthest < near:
        return (MISS, -MISS, MISS, -MISS), nearest
    return (left, right, bottom, top) if nearest >= near else (-MISS, MISS, -MISS, MISS), nearest


@kernel
def _strip_of(position: Real, grid: Record, axis: int) -> Real:
    """Returns a position's strip or, for a camera, the next strip whose middle it has not passed. NaN gives −1."""
    strip = (position - grid.corner[axis]) * grid.density[axis] + (HALF if grid.is_sampled else ZERO)
    return np.int32(np.floor(clamp(strip, -ONE, np.float32(grid.strips[axis]))))


@kernel
def _place_vertices(points: np.ndarray, has_perspective: bool, near: Real, grid: Record, strips: np.ndarray) -> None:
    for vertex in range(len(points)):
        x, y, depth = point_at(points, vertex)
        shrink = ONE / depth if has_perspective else ONE
        column, row = _strip_of(x * shrink, grid, 0), _strip_of(y * shrink, grid, 1)
        strips[vertex, 0], strips[vertex, 1] = column if depth >= near else _BEHIND, row


@kernel
def _find_spans(
    faces: np.ndarray, points: np.ndarray, strips: np.ndarray, near: Real, grid: Record, spans: np.ndarray
) -> int:
    """Lists the triangles that a ray may hit, each with the strips that it spans, and returns how many they are."""
    last_column, last_row, unreached, count = grid.strips[0] - 1, grid.strips[1] - 1, int(grid.is_sampled), 0
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        left, right = min(strips[a, 0], strips[b, 0], strips[c, 0]), max(strips[a, 0], strips[b, 0], strips[c, 0])
        bottom, top = min(strips[a, 1], strips[b, 1], strips[c, 1]), max(strips[a, 1], strips[b, 1], strips[c, 1])
        if left == _BEHIND:
            if right == _BEHIND:
                continue
            left, right, bottom, top = _clipped_span(faces[face], points, near, grid)
        first_column, final_column = max(left, 0), min(right - unreached, last_column)
        first_row, final_row = max(bottom, 0), min(top - unreached, last_row)
        spans[count, 0], spans[count, 1], spans[count, 2] = first_column, final_column, first_row
        spans[count, 3], spans[count, 4] = final_row, face
        count += (first_column <= final_column) & (first_row <= final_row)  # A branch here would be hard to predict.
    return count


@kernel
def _keep_fronts(
    faces: np.ndarray, points: np.ndarray, has_perspective: bool, is_mirrored: bool, spans: np.ndarray
) -> int:
    """Moves the triangles that face the view to the start of the list, and returns how many they are."""
    winding, count = -ONE if is_mirrored else ONE, 0
    for span in range(len(spans)):
        face = np.uint32(spans[span, 4])
        a, b, c = point_at(points, faces[face, 0]), point_at(points, faces[face, 1]), point_at(points, faces[face, 2])
        for field in range(5):
            spans[count, field] = spans[span, field]
        count += (
            winding * dot(cross(subtract(b, a), subtract(c, a)), a if has_perspective else (ZERO, ZERO, ONE)) > ZERO
        )
    return count


@kernel
def _clipped_span(face: np.ndarray, points: np.ndarray, near: Real, grid: Record) -> tuple[Real, Real, Real, Real]:
    """Returns the strips around the part of a triangle that lies beyond the near plane."""
    left, right, bottom, top = grid.strips[0], np.int32(-1), grid.strips[1], np.int32(-1)
    for step in range(6):  # Each edge from either end, of which one that is too near moves along it to the plane.
        point, end = point_at(points, face[step // 2]), point_at(points, face[(step // 2 + 1 + step % 2) % 3])
        if point[2] < near:
            if end[2] < near:
                continue
            point = advance(point, subtract(end, point), (near - point[2]) / (end[2] - point[2]))
        shrink = ONE / greatest(point[2], greatest(near, TINY))
        column, row = _strip_of(point[0] * shrink, grid, 0), _strip_of(point[1] * shrink, grid, 1)
        left, right, bottom, top = min(left, column), max(right, column), min(bottom, row), max(top, row)
    return left, right, bottom, top


@kernel
def _size_cells(spans: np.ndarray, mesh: Record, grid: Record) -> None:
    """Chooses the finest cells that fit their memory, and whose lists do too, however long the triangles are."""
    coarseness = int(grid.is_sampled)  # Two strips by two hold one of a pixel's four samples.
    while True:
        grid.coarseness = coarseness
        grid.columns, grid.rows = ((grid.strips[0] - 1) >> coarseness) + 1, ((grid.strips[1] - 1) >> coarseness) + 1
        if grid.columns * grid.rows <= mesh.cell_limit:
            entries = 0
            for span in range(len(spans)):
                left, right, bottom, top = _block(spans, span, coarseness)
                entries += (right - left) * (top - bottom)
            if entries <= mesh.entry_limit:
                return
        coarseness += 1


@kernel
def _block(spans: np.ndarray, span: int, coarseness: int) -> tuple[int, int, int, int]:
    """Returns a span's columns and rows of cells, as two half-open ranges."""
    left, right, bottom, top = spans[span, 0], spans[span, 1], spans[span, 2], spans[span, 3]
    return left >> coarseness, (right >> coarseness) + 1, bottom >> coarseness, (top >> coarseness) + 1


@kernel
def _list_triangles(spans: np.ndarray, grid: Record, starts: np.ndarray, entries: np.ndarray) -> None:
    """A counting sort, after which a cell's triangles are `entries[starts[cell] : starts[cell + 1]]`."""
    columns, cells, coarseness = grid.columns, grid.columns * grid.rows, grid.coarseness
    for cell in range(cells + 1):
        starts[cell] = 0
    for span in range(len(spans)):
        left, right, bottom, top = _block(spans, span, coarseness)
        row, column = bottom, left
        while row < top:  # One loop, which is not unrolled: most blocks have one to four cells.
            starts[np.uint32(row * columns + column)] += 1
            row, column = (row, column + 1) if column + 1 < right else (row + 1, left)
    for cell in range(cells):
        starts[cell + 1] += starts[cell]
    for span in range(len(spans)):
        left, right, bottom, top = _block(spans, span, coarseness)
        row, column = bottom, left
        while row < top:
            slot = np.uint32(row * columns + column)
            starts[slot] -= 1
            entries[starts[slot]] = spans[span, 4]
            row, column = (row, column + 1) if column + 1 < right else (row + 1, left)
